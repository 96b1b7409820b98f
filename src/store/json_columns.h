#pragma once

#include <cmath>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/json_reader.h"

// The tables of a profile file are objects of equally long arrays, which refer to each other by
// index. Nothing in them is trusted.

namespace sonde {

inline constexpr int64_t kLatestNs = int64_t{1} << 56;

inline void check_length(std::string_view name, size_t length, size_t expected) {
  if (length != expected) fail("\"{}\" has {} entries, not {}", name, length, expected);
}

// Null reads as -1.
inline std::vector<int64_t> read_column(JsonValue table, std::string_view name, size_t length) {
  std::vector<int64_t> column = table[name].integers();
  check_length(name, column.size(), length);
  return column;
}

// All -1 if the table lacks it.
inline std::vector<int64_t> read_optional_column(JsonValue table, std::string_view name,
                                                 size_t length) {
  return table[name] ? read_column(table, name, length) : std::vector<int64_t>(length, -1);
}

inline size_t checked_index(int64_t index, size_t size, std::string_view what) {
  if (index < 0 || static_cast<size_t>(index) >= size) {
    fail("it refers to {} {}, of which there are {}", what, index, size);
  }
  return index;
}

// No id for -1.
template <class RowId>
RowId optional_row(int64_t index, const std::vector<RowId>& rows, std::string_view what) {
  return index == -1 ? RowId() : rows[checked_index(index, rows.size(), what)];
}

inline int64_t checked_count(int64_t count, std::string_view what) {
  if (count < 0) fail("\"{}\" has the negative count {}", what, count);
  return count;
}

inline int64_t ns_from_ms(double milliseconds) {
  constexpr double kLongestMs = 4e12;
  if (std::abs(milliseconds) > kLongestMs) fail("it has the time {} ms", milliseconds);
  return std::llround(milliseconds * kNsPerMs);
}

}  // namespace sonde
