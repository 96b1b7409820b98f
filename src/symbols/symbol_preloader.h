#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "symbols/module_symbols.h"

namespace sonde {

// Reads debug files in a thread of its own while the program still runs.
class SymbolPreloader {
 public:
  // If `may_work` is given, it is polled before each file until it returns true.
  explicit SymbolPreloader(const FileFinder& finder, std::function<bool()> may_work = {})
      : finder_(finder), may_work_(std::move(may_work)) {}

  void preload(ModuleId id, const Module& module, SharedObject binary);
  // Waits if the module is being read. Nothing unless its symbols were read from `binary`.
  std::optional<ModuleSymbols> take(ModuleId id, const SharedObject& binary);

 private:
  struct Request {
    ModuleId id;
    Module module;
    SharedObject binary;
  };

  void work(const std::stop_token& stop);

  const FileFinder& finder_;
  const std::function<bool()> may_work_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Request> waiting_;
  ModuleId in_hand_;
  std::map<ModuleId, ModuleSymbols> ready_;
  std::jthread thread_;  // last, so that it is stopped before the rest goes
};

}  // namespace sonde
