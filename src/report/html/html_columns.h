#pragma once

#include <algorithm>
#include <functional>

#include "base/json_writer.h"

// The two short forms in which the page's data has columns of numbers.

namespace sonde {

// Differences are short, and compress well.
template <class Rows, class NumberOf = std::identity>
void write_steps(const Rows& rows, JsonWriter& json, NumberOf number_of = {}) {
  uint64_t previous = 0;  // unsigned, since a damaged file's figures may be any distance apart
  json.values(rows, [&](const auto& row) {
    const uint64_t number = std::invoke(number_of, row);
    return static_cast<int64_t>(number - std::exchange(previous, number));
  });
}

// One number stands for a column in which all are equal.
template <class Rows, class NumberOf = std::identity>
void write_column(const Rows& rows, JsonWriter& json, NumberOf number_of = {}) {
  if (rows.empty()) return json.literal("[]");
  const int64_t first = number_of(*rows.begin());
  const auto is_first = [&](const auto& row) { return number_of(row) == first; };
  std::ranges::all_of(rows, is_first) ? json.value(first) : json.values(rows, number_of);
}

}  // namespace sonde
