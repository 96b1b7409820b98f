#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "symbols/module_symbols.h"

namespace sonde {

// Reads debug files in a thread of its own while the program still runs.
class SymbolPreloader {
 public:
  explicit SymbolPreloader(const FileFinder& finder) : finder_(finder) {}
  ~SymbolPreloader();

  void preload(ModuleId id, const Module& module, SharedElf binary);
  // Waits if they are being read just now. Nothing unless they were read, and from this binary.
  std::optional<ModuleSymbols> take(ModuleId id, const SharedElf& binary);

 private:
  struct Request {
    ModuleId id;
    Module module;
    SharedElf binary;
  };

  void work();

  const FileFinder& finder_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Request> waiting_;
  ModuleId in_hand_;
  std::map<ModuleId, ModuleSymbols> ready_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace sonde
