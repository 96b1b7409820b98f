#pragma once

#include <map>
#include <mutex>

#include "symbols/module_symbols.h"

namespace sonde {

// Keeps the symbols of modules from one window of a recording to the next.
class SymbolCache {
 public:
  // Any thread may call it. Nothing unless they were read from `binary`.
  std::optional<ModuleSymbols> take(const Module& module, const SharedObject& binary) {
    const std::lock_guard lock(mutex_);
    auto entry = entries_.extract({module.path, module.build_id});
    if (!entry || (module.build_id.empty() && entry.mapped().symbols.binary != binary)) return {};
    return std::move(entry.mapped().symbols);
  }

  void put_back(const Module& module, ModuleSymbols symbols) {
    entries_[{module.path, module.build_id}] = {std::move(symbols)};
  }

  // Call after each window. Forgets the modules that have not run lately.
  void age() {
    for (auto& [key, entry] : entries_) ++entry.idle_windows;
    std::erase_if(entries_,
                  [](const auto& entry) { return entry.second.idle_windows > kMostIdleWindows; });
  }

 private:
  static constexpr int kMostIdleWindows = 10;

  struct Entry {
    ModuleSymbols symbols;
    int idle_windows = 0;
  };

  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Entry> entries_;  // by path and build id
};

}  // namespace sonde
