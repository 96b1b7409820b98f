#pragma once

#include <optional>

#include "base/bytes.h"

namespace sonde {

// The part of a thread's stack that we can see.
struct StackMemory {
  uint64_t lowest_address = 0;
  Bytes bytes;

  std::optional<uint64_t> read(uint64_t address) const {
    const uint64_t offset = address - lowest_address;
    if (offset >= bytes.size() || bytes.size() - offset < sizeof(uint64_t)) return std::nullopt;
    return load_unaligned<uint64_t>(&bytes[offset]);
  }
};

}  // namespace sonde
