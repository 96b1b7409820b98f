#pragma once

#include <string>

#include "base/bytes.h"
#include "os/procfs.h"

namespace sonde {

// The memory of a process that runs on. Nothing in it is trusted, and it may end at any moment.
class ProcessMemory {
 public:
  virtual ~ProcessMemory() = default;
  // Returns the part of `buffer` that was filled.
  virtual Bytes read_into(uint64_t address, std::span<uint8_t> buffer) const = 0;

  // 0 if it cannot be read.
  template <class Value = uint64_t>
  Value read(uint64_t address) const {
    std::array<uint8_t, sizeof(Value)> room{};
    return read_into(address, room).size() == room.size() ? load_unaligned<Value>(room.data())
                                                          : Value{};
  }
  // Shorter if the readable memory ends first. Empty if `size` is more than any real object's.
  std::string copy(uint64_t address, uint64_t size) const {
    constexpr uint64_t kLargestObjectBytes = 64 * kMiB;
    std::string bytes(size <= kLargestObjectBytes ? size : 0, '\0');
    bytes.resize(
        read_into(address, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()}).size());
    return bytes;
  }
};

class LiveMemory final : public ProcessMemory {
 public:
  explicit LiveMemory(int32_t tid) : tid_(tid) {}
  Bytes read_into(uint64_t address, std::span<uint8_t> buffer) const override {
    return read_process_memory(tid_, address, buffer);
  }

 private:
  int32_t tid_;
};

// A field of an object that was copied. 0 if the copy is too short.
template <class Value = uint64_t>
Value field_at(std::string_view object, uint64_t offset) {
  const Bytes bytes = slice_or_empty(as_bytes(object), offset, sizeof(Value));
  return bytes.empty() ? Value{} : load_unaligned<Value>(bytes.data());
}

}  // namespace sonde
