#pragma once

#include <array>
#include <optional>

#include "base/address.h"
#include "base/file.h"
#include "base/hash_map.h"

namespace sonde {

// The memory of a process that keeps running. After an exec or its end, nothing is read or written.
class RemoteMemory {
 public:
  // Throws with the reason if we may not, or if another sonde has it.
  explicit RemoteMemory(int32_t pid);

  // Zeros where nothing is mapped.
  template <class T>
  T read(uint64_t address) const {
    T value{};
    read_bytes(address, &value, sizeof value);
    return value;
  }
  bool read_bytes(uint64_t address, void* into, size_t size) const;
  std::string read_text(uint64_t address, size_t most_bytes) const;
  // Also to pages that the process itself may not write to.
  template <class T>
  bool write(uint64_t address, const T& value) const {
    return write_bytes(address, &value, sizeof value);
  }
  bool write_bytes(uint64_t address, const void* bytes, size_t size) const;

 private:
  UniqueFd file_;
};

// The program or a library in such a process. It is read from memory, since the file of a service
// that has run for long may have been replaced.
struct RemoteObject {
  struct Slot {
    uint64_t address = 0;
    size_t function_index = 0;  // in kBorrowedFunctions
    uint64_t own_definition = 0;
  };

  // Nothing if no dynamically linked object starts there.
  static std::optional<RemoteObject> at(const RemoteMemory& memory, uint64_t start);
  // As if it were an address, also for a variable of each thread. 0 if it defines none of that
  // name.
  uint64_t find_symbol(const RemoteMemory& memory, std::string_view name) const;
  std::vector<Slot> find_borrowable_slots(const RemoteMemory& memory) const;

  uint64_t bias = 0;
  uint64_t dynamic_address = 0;
  Range<uint64_t> extent;
  // What is left of the last page of its code, and of its variables.
  Range<uint64_t> spare_code;
  Range<uint64_t> spare_data;
};

}  // namespace sonde
