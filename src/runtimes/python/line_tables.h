#pragma once

#include <cstdint>
#include <string_view>

// A code object's table leads from an offset in its bytecode to a line. Each of these returns how
// far that is from the function's first line. An instruction without a line gets the one before.

namespace sonde::python {

// Until 3.10, pairs of a step in bytes and a step in lines.
inline int32_t lines_by_pairs(std::string_view table, uint32_t minor, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  int32_t lines = 0;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    offset -= static_cast<uint8_t>(table[at]);
    const auto step = static_cast<int8_t>(table[at + 1]);
    // In 3.9 the step in lines comes after those bytes, and in 3.10 before them.
    if (minor == 9 ? offset >= 0 : step != kNoLine) lines += step;
    if (offset < 0) break;
  }
  return lines;
}

// From 3.11 on, only the first byte of an entry has its high bit set. That byte has the entry's
// form and its number of instructions.
inline int32_t lines_by_locations(std::string_view table, int64_t offset) {
  constexpr unsigned kSameLineForm = 10;  // the next two add one line and two
  constexpr unsigned kNoColumnsForm = 13;
  constexpr unsigned kLongForm = 14;
  int32_t lines = 0;
  for (size_t at = 0; at < table.size() && offset >= 0;) {
    const auto first = static_cast<uint8_t>(table[at++]);
    if (!(first & 0x80)) continue;
    offset -= ((first & 7) + 1) * 2;
    const unsigned form = first >> 3 & 15;
    if (form >= kSameLineForm && form < kNoColumnsForm) {
      lines += static_cast<int32_t>(form - kSameLineForm);
    }
    if (form != kNoColumnsForm && form != kLongForm) continue;
    // Six bits at a time, and then the sign in the lowest.
    uint32_t step = 0;
    for (unsigned shift = 0; at < table.size() && shift < 24; shift += 6) {
      step |= (table[at] & 63U) << shift;
      if (!(table[at++] & 64)) break;
    }
    lines += (step & 1 ? -1 : 1) * static_cast<int32_t>(step >> 1);
  }
  return lines;
}

}  // namespace sonde::python
