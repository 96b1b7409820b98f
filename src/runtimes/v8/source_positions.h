#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "base/byte_reader.h"

namespace sonde::v8 {

// A place in a script, and the inlined call that it is in. Each field is stored plus 1.
struct SourcePosition {
  uint64_t bits = 0;

  std::optional<uint32_t> script_offset() const {
    const uint32_t stored = bits >> 1 & ((1U << 30) - 1);
    const bool is_outside_scripts = (bits & 1) != 0;
    return stored == 0 || is_outside_scripts ? std::nullopt : std::optional(stored - 1);
  }
  std::optional<uint32_t> inlined_call() const {
    const uint32_t stored = bits >> 31 & UINT16_MAX;
    return stored == 0 ? std::nullopt : std::optional(stored - 1);
  }
};

// Of bytecode, or of optimized code.
class SourcePositions {
 public:
  SourcePositions() = default;
  // Each entry is a step in the code, mixed with flags, and a step in the position.
  SourcePositions(std::string_view table, int v8_major) {
    const unsigned flag_bits = v8_major >= 14 ? 2 : 1;
    Entry entry;
    for (QuietByteReader reader(as_bytes(table)); !reader.at_end();) {
      entry.code_offset += reader.uleb128() >> flag_bits;
      const uint64_t step = reader.uleb128();
      entry.position.bits += (step >> 1) ^ -(step & 1);
      entries_.push_back(entry);
    }
  }

  bool empty() const { return entries_.empty(); }
  SourcePosition at(uint64_t code_offset) const {
    const auto after = std::ranges::upper_bound(entries_, code_offset, {}, &Entry::code_offset);
    return after == entries_.begin() ? SourcePosition() : (after - 1)->position;
  }

 private:
  struct Entry {
    uint64_t code_offset = 0;
    SourcePosition position;
  };
  std::vector<Entry> entries_;
};

}  // namespace sonde::v8
