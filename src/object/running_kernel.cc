#include "object/running_kernel.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>
#include <pthread.h>

#include <array>

#include "base/build_id.h"
#include "base/file_cache.h"
#include "base/text.h"

namespace sonde {
namespace {

// Returns false if `visit` did.
bool visit_symbol_lines(std::string_view lines, const KernelSymbolList::Visit& visit) {
  while (!lines.empty()) {
    std::string_view line = take_until(lines, '\n');
    const std::optional<uint64_t> address = parse_integer<uint64_t>(take_until(line, ' '), 16);
    const std::string_view type = take_until(line, ' ');
    if (address && !type.empty() && !visit({*address, type[0], take_until(line, '\t')})) {
      return false;
    }
  }
  return true;
}

// Empty if the kernel hides its addresses from us.
std::string key_of_cached_image() {
  const std::optional<uint64_t> text_address = running_kernel_text_address();
  const std::string boot_id = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  if (!text_address || boot_id.empty()) return "";
  return fmt::format("kallsyms-{}-{}", running_kernel_build_id(), trim(boot_id));
}

}  // namespace

std::string running_kernel_build_id() {
  return build_id_in_notes(as_bytes(read_file("/sys/kernel/notes").value_or("")));
}

bool KernelSymbolList::read_more() {
  if (!file_) file_ = open_regular_file("/proc/kallsyms");
  std::array<uint8_t, 16 * kKiB> buffer;
  const size_t size = file_ ? read_fully(file_.get(), buffer).value_or(0) : 0;
  if (size == 0) return false;
  partial_line_ += as_text(Bytes(buffer).first(size));
  const size_t whole_size = partial_line_.rfind('\n') + 1;
  chunks_.push_back(partial_line_.substr(0, whole_size));
  partial_line_.erase(0, whole_size);
  return true;
}

void KernelSymbolList::read_ahead() {
  if (FileCache().contains(key_of_cached_image())) return;
  reader_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested() && read_more()) {
    }
  });
  const sched_param no_priority{};
  pthread_setschedparam(reader_.native_handle(), SCHED_IDLE, &no_priority);
}

void KernelSymbolList::stop_reading_ahead() {
  if (!reader_.joinable()) return;
  // On a busy machine, an idle thread could keep us waiting.
  const sched_param no_priority{};
  pthread_setschedparam(reader_.native_handle(), SCHED_OTHER, &no_priority);
  reader_.request_stop();
  reader_.join();
}

void KernelSymbolList::for_each(const Visit& visit) {
  stop_reading_ahead();
  for (size_t index = 0; index < chunks_.size() || read_more(); ++index) {
    if (!visit_symbol_lines(chunks_[index], visit)) return;
  }
}

void KernelSymbolList::for_each_in_image(const Visit& visit) {
  const std::string key = key_of_cached_image();
  if (key.empty()) return;
  const FileCache cache;
  if (!cached_image_) cached_image_ = cache.load(key);
  bool is_wanted = true;
  bool has_ended = false;
  const Visit visit_image = [&](const KernelSymbol& symbol) {
    is_wanted = is_wanted && visit(symbol);
    has_ended = symbol.name == "_etext";
    return !has_ended && (is_wanted || !cached_image_);
  };
  if (cached_image_) {
    visit_symbol_lines(as_text(cached_image_->bytes()), visit_image);
    return;
  }
  for_each(visit_image);
  if (has_ended) cache.store(key, as_bytes(absl::StrJoin(chunks_, "")));
}

std::optional<uint64_t> running_kernel_text_address() {
  uint64_t address = 0;
  KernelSymbolList().for_each([&](const KernelSymbol& symbol) {
    if (symbol.name != "_text" && symbol.name != "_stext") return true;
    address = symbol.address;
    return false;
  });
  return address == 0 ? std::nullopt : std::optional(address);
}

}  // namespace sonde
