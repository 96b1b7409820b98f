#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

// Statistical tests. Each is one-sided. Those for pairs are made again as pairs come in, so their
// level is 0.05%, a tenth of the other's.

namespace sonde {

// Both need at least one value.
double mean_of(std::span<const double> values);
double median_of(std::vector<double> values);

// Student's t-test: how far the mean of five or more values may be from the true one. Their
// standard deviation is taken to be at least `least_deviation`.
double margin_of_mean(std::span<const double> values, double least_deviation);

// The sign test: whether a fair coin would hardly give so many heads.
bool is_majority_beyond_chance(size_t head_count, size_t toss_count);

// The Mann-Whitney test: of all pairings of a value from one set with one from the other, how many
// may be out of order if the second set is to count as higher. None if the sets are too small.
std::optional<size_t> most_inversions_beyond_chance(size_t one_count, size_t other_count);

}  // namespace sonde
