#pragma once

#include "base/hash_map.h"
#include "runtimes/loaded_binary.h"
#include "runtimes/process_memory.h"

namespace sonde::jvm {

// The tables in which libjvm describes its own types, for debuggers. Some of their entries are
// computed as the library starts, so they are read from the process.
class VmStructs {
 public:
  VmStructs(const LoadedBinary& libjvm, const ProcessMemory& memory);

  // For "Type::field", its offset, or its address if it is static. For "Type", its size.
  std::optional<uint64_t> find(std::string_view name) const;
  // 0 if it is missing, which is remembered.
  uint64_t require(std::string_view name);
  bool lacks_something() const { return lacks_something_; }

 private:
  HashMap<std::string, uint64_t> values_;
  bool lacks_something_ = false;
};

}  // namespace sonde::jvm
