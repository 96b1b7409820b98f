#include "analysis/significance.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sonde {
namespace {

constexpr double kLevelOfOneTest = 0.005;
constexpr double kLevelOfRepeatedTest = 0.0005;
constexpr double kNormalQuantileOfRepeatedTest = 3.2905;

// To within 2% from 4 degrees on.
double student_quantile(double normal_quantile, double degrees) {
  const double exponent = std::pow(normal_quantile / (degrees - 1), 2) * (degrees - 1.5);
  return std::sqrt(degrees * std::expm1(exponent));
}

}  // namespace

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double margin_of_mean(std::span<const double> values, double least_deviation) {
  const auto count = static_cast<double>(values.size());
  const double mean = mean_of(values);
  double sum_of_squares = 0;
  for (const double value : values) sum_of_squares += std::pow(value - mean, 2);
  const double deviation = std::max(std::sqrt(sum_of_squares / (count - 1)), least_deviation);
  return student_quantile(kNormalQuantileOfRepeatedTest, count - 1) * deviation / std::sqrt(count);
}

bool is_majority_beyond_chance(size_t head_count, size_t toss_count) {
  // As a logarithm, since the chance of a thousand heads is too small for a double.
  double log_chance = static_cast<double>(toss_count) * std::log(0.5);
  double tail = 0;
  for (size_t tails = 0; tails + head_count <= toss_count; ++tails) {
    tail += std::exp(log_chance);
    if (tail > kLevelOfRepeatedTest) return false;
    log_chance +=
        std::log(static_cast<double>(toss_count - tails) / static_cast<double>(tails + 1));
  }
  return true;
}

std::optional<size_t> most_inversions_beyond_chance(size_t one_count, size_t other_count) {
  // The numbers of orders with each count of inversions are the coefficients of a Gaussian
  // binomial.
  std::vector<double> orders(one_count * other_count + 1);
  orders[0] = 1;
  for (size_t i = 1; i <= one_count; ++i) {
    const size_t step = other_count + i;
    for (size_t at = orders.size(); at-- > step;) orders[at] -= orders[at - step];
    for (size_t at = i; at < orders.size(); ++at) orders[at] += orders[at - i];
  }
  double allowed = kLevelOfOneTest * std::accumulate(orders.begin(), orders.end(), 0.0);
  std::optional<size_t> most;
  for (size_t count = 0; orders[count] <= allowed; ++count) {
    allowed -= orders[count];
    most = count;
  }
  return most;
}

}  // namespace sonde
