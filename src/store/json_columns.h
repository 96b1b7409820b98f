#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/id.h"
#include "base/json_reader.h"
#include "base/json_writer.h"

// The tables of a profile file are objects of equally long arrays, which refer to each other by
// index. Nothing in them is trusted.

namespace sonde {

inline constexpr int64_t kLatestNs = int64_t{1} << 56;

// Null reads as -1.
inline std::vector<int64_t> read_column(JsonValue table, std::string_view name, size_t length) {
  std::vector<int64_t> column = table[name].integers();
  if (column.size() != length) fail("\"{}\" has {} entries, not {}", name, column.size(), length);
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

template <class Enum, size_t kCount>
Enum enum_named(JsonValue name, const std::array<std::string_view, kCount>& names) {
  const auto found = std::ranges::find(names, name.text());
  if (found == names.end()) fail("it has the unknown value \"{}\"", name.text());
  return static_cast<Enum>(found - names.begin());
}

inline std::vector<JsonValue> items_for_each_row(JsonValue key, std::string_view name,
                                                 size_t length) {
  std::vector<JsonValue> items = key[name].items();
  if (items.size() != length) fail("\"{}\" has {} entries, not {}", name, items.size(), length);
  return items;
}

template <class Value>
auto same_in_each_row(Value value) {
  return [value](const auto&) { return value; };
}

// Each is written as its distance from the one before, which is short.
template <class Rows, class TimeOf>
void write_times(const Rows& rows, TimeOf time_of, JsonWriter& json) {
  int64_t previous_ns = 0;
  json.key("timeDeltasNs").values(rows, [&](const auto& row) {
    const int64_t time_ns = std::invoke(time_of, row);
    return time_ns - std::exchange(previous_ns, time_ns);
  });
}

inline std::vector<int64_t> read_times(JsonValue table) {
  std::vector<int64_t> times = table["timeDeltasNs"].integers();
  int64_t time_ns = 0;
  for (int64_t& value : times) {
    if (value < 0 || value > kLatestNs - time_ns) fail("its times go backwards, or too far");
    value = time_ns += value;
  }
  return times;
}

template <class RowId, class Row>
RowId optional_id(int64_t index, const Table<RowId, Row>& table, std::string_view what) {
  return index == -1 ? RowId() : RowId(checked_index(index, table.size(), what));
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
