#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <vector>

// Ordering and choosing the rows of a result.

namespace sonde {

template <class Row>
std::span<const Row> first_rows(const std::vector<Row>& rows, size_t most_rows) {
  return std::span(rows).first(std::min(rows.size(), most_rows));
}

// Equal ones stay in the order of their keys.
template <class Key>
std::vector<std::pair<Key, int64_t>> largest_first(const std::map<Key, int64_t>& amounts) {
  std::vector<std::pair<Key, int64_t>> sorted(amounts.begin(), amounts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<Key, int64_t>::second);
  return sorted;
}

// The key of the largest amount. None unless that is more than `floor`.
template <class Key>
std::optional<Key> heaviest_above(const std::map<Key, int64_t>& amounts, int64_t floor) {
  const auto best = std::ranges::max_element(amounts, {}, &std::pair<const Key, int64_t>::second);
  return best != amounts.end() && best->second > floor ? std::optional(best->first) : std::nullopt;
}

}  // namespace sonde
