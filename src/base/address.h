#pragma once

#include <compare>
#include <cstdint>
#include <utility>

namespace sonde {

// One instruction has a different number in each space. Mixing them up gives plausible, wrong
// names, so each space is a type.
template <class Space>
struct Address {
  uint64_t value = 0;

  constexpr auto operator<=>(const Address&) const = default;
  constexpr Address operator+(uint64_t bytes) const { return {value + bytes}; }
  constexpr Address operator-(uint64_t bytes) const { return {value - bytes}; }
  constexpr uint64_t operator-(Address other) const { return value - other.value; }

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Address address) {
    return Hash::combine(std::move(hash), address.value);
  }
};

// In a running process.
using RuntimeAddress = Address<struct RuntimeSpace>;
// From the start of a file.
using FileOffset = Address<struct FileSpace>;
// As symbol tables and DWARF give it.
using ElfAddress = Address<struct ElfSpace>;
// From the module's first loadable segment, as profiles and symbol servers give it.
using ModuleOffset = Address<struct ModuleSpace>;

template <class Point>
struct Range {
  Point begin;
  Point end;

  constexpr bool contains(Point point) const { return begin <= point && point < end; }
  constexpr uint64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

}  // namespace sonde
