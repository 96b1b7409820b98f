#pragma once

#include <functional>

#include "runtimes/loaded_binary.h"
#include "runtimes/process_memory.h"

namespace sonde::v8 {

// A word is a reference to an object if it is odd. Else its upper half is a number.
constexpr bool is_object(uint64_t word) { return (word & 1) != 0; }
constexpr bool is_number(uint64_t word) { return static_cast<uint32_t>(word) == 0; }
constexpr int32_t number_in(uint64_t word) { return static_cast<int32_t>(word >> 32); }
// The second bit marks a weak reference.
constexpr uint64_t address_of(uint64_t reference) { return reference & ~uint64_t{3}; }

enum class Type : uint8_t {
  kOther,
  kString,
  kSharedFunctionInfo,
  kScopeInfo,
  kScript,
  kBytecode,
  kCode,
  kInstructions,
};

// Each version numbers the types in its own way.
using TypeNumbers = std::vector<std::pair<uint16_t, Type>>;
TypeNumbers read_type_numbers(const LoadedBinary& binary);

// Reads V8's objects. The collector may have moved one since a stack referred to it, so the type of
// each is checked.
class Heap {
 public:
  Heap(TypeNumbers types, const ProcessMemory& memory)
      : memory_(memory), types_(std::move(types)) {}

  const ProcessMemory& memory() const { return memory_; }
  uint64_t field(uint64_t object, uint64_t offset) const {
    return is_object(object) ? memory_.read(address_of(object) + offset) : 0;
  }
  Type type_of(uint64_t object) const { return type_in_map(field(object, 0)); }
  // An object's first word refers to its map.
  Type type_in_map(uint64_t map) const;

  uint64_t element(uint64_t array, uint64_t index) const { return field(array, 16 + 8 * index); }
  std::string bytes_of(uint64_t byte_array) const;

  // Gives `visit` a string's UTF-16, piece by piece. False unless that was all of it.
  bool read_string(uint64_t string, const std::function<void(std::u16string_view)>& visit) const;
  // In UTF-8. Empty for anything but a string.
  std::string text_of(uint64_t string) const;

 private:
  uint16_t type_number_in_map(uint64_t map) const;

  const ProcessMemory& memory_;
  TypeNumbers types_;
};

}  // namespace sonde::v8
