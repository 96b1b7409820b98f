#include "symbols/symbol_preloader.h"

#include "base/build_id.h"
#include "object/running_kernel.h"

namespace sonde {

void SymbolPreloader::preload(ModuleId id, const Module& module, SharedObject binary) {
  // Fetching prints its progress, which must not mix with the program's output.
  if ((!binary && module.kind != ModuleKind::kKernel) || finder_.has_chosen_places()) return;
  const std::lock_guard lock(mutex_);
  waiting_.push_back({id, module, std::move(binary)});
  if (!thread_.joinable()) thread_ = std::jthread(std::bind_front(&SymbolPreloader::work, this));
  changed_.notify_all();
}

std::optional<ModuleSymbols> SymbolPreloader::take(ModuleId id, const SharedObject& binary) {
  std::unique_lock lock(mutex_);
  waiting_.clear();  // the callers now read the other modules themselves
  changed_.wait(lock, [&] { return in_hand_ != id; });
  auto entry = ready_.extract(id);
  if (!entry || entry.mapped().binary != binary) return std::nullopt;
  return std::move(entry.mapped());
}

void SymbolPreloader::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    if (may_work_) {
      constexpr std::chrono::milliseconds kPause(250);
      if (changed_.wait_for(lock, stop, kPause, [&] { return stop.stop_requested(); })) return;
      if (waiting_.empty() || !may_work_()) continue;
    }
    const Request request = std::move(waiting_.front());
    waiting_.pop_front();
    in_hand_ = request.id;
    lock.unlock();
    std::optional<ModuleSymbols> symbols;
    try {
      if (request.binary) {
        symbols = open_module_symbols(request.module, request.binary, finder_);
      } else if (same_build_id(request.module.build_id, running_kernel_build_id())) {
        // Only the kernel's own part of the list: modules and BPF programs may still come.
        finder_.kernel_symbols().load_image();
      }
    } catch (const std::exception&) {
      // Ignored: `symbolicate` tries again, and can report errors.
    }
    lock.lock();
    if (symbols) ready_.emplace(request.id, std::move(*symbols));
    in_hand_ = {};
    changed_.notify_all();
  }
}

}  // namespace sonde
