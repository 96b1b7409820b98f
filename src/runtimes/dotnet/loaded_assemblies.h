#pragma once

#include <map>
#include <memory>

#include "os/procfs.h"
#include "runtimes/dotnet/assembly.h"
#include "runtimes/jit_runtime.h"

namespace sonde::dotnet {

// The assemblies that a process has mapped. Each is opened when it is first asked for.
class LoadedAssemblies {
 public:
  struct Place {
    Assembly* assembly = nullptr;  // null if the address is in none
    uint64_t file_offset = 0;
    bool is_code = false;
  };

  LoadedAssemblies(int32_t pid, ReadClock& clock) : pid_(pid), clock_(clock) {}

  Place find(uint64_t address);
  // Reads the process's mappings again, unless they are newer than the sample.
  void refresh();

 private:
  std::unique_ptr<Assembly> open(const MemoryMapping& mapping) const;

  const int32_t pid_;
  ReadClock& clock_;
  std::vector<MemoryMapping> mappings_;  // of all kinds
  int64_t mappings_read_ns_ = INT64_MIN;
  std::map<std::pair<std::string, uint64_t>, std::unique_ptr<Assembly>> by_path_and_inode_;
};

}  // namespace sonde::dotnet
