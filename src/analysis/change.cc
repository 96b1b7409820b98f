#include "analysis/change.h"

namespace sonde {
namespace {

// With two or three repeats, the spread alone would excuse any change. So the NoiseModel adds
// this many degrees of freedom.
constexpr double kPriorDegreesOfFreedom = 4;

// Student's t at 99.5%, to within 2% from 5 degrees on.
double critical_value(double degrees_of_freedom) {
  return 2.576 + 4.92 / degrees_of_freedom + 11 / (degrees_of_freedom * degrees_of_freedom);
}

// Whether chance puts all of one set above all of the other less than once in a hundred times.
bool can_be_told_by_rank(int one_count, int other_count) {
  double orders = 1;
  for (int i = 1; i <= one_count; ++i) orders = orders * (other_count + i) / i;
  return orders > 200;
}

struct Estimate {
  double mean = 0;
  double seen_variance = 0;   // of the mean, from the repeats
  double least_variance = 0;  // from the NoiseModel, as repeats may agree by luck
};

Estimate estimate(const Moments& moments, const NoiseModel& model) {
  const double count = model.repeat_count;
  const double mean = moments.sum / count;
  // Repeats show how the total varies. What they may miss is how its samples fell on functions.
  const double unknown_part = count > 3 && model.total > 0 ? 1 - mean / model.total : 1;
  const double of_one_run = model.sample_weight * mean * std::max(unknown_part, 0.0) +
                            std::pow(model.resolution, 2) + std::pow(model.drift * mean, 2);
  const double spread = std::max(moments.sum_of_squares - mean * moments.sum, 0.0);
  // Rounding leaves a trace of a spread where large values are equal.
  const bool varies = count > 1 && spread > moments.sum_of_squares * 1e-14;
  return {mean, varies ? spread / (count - 1) / count : 0, of_one_run / model.run_count};
}

}  // namespace

std::optional<double> Change::percent() const {
  if (before == after) return 0;
  return before == 0 ? std::nullopt : std::optional(100 * difference() / before);
}

bool Change::is_within_noise() const { return std::abs(difference()) <= noise; }

Change compare(const Moments& before, const NoiseModel& before_noise, const Moments& after,
               const NoiseModel& after_noise) {
  const Estimate one = estimate(before, before_noise);
  const Estimate other = estimate(after, after_noise);
  const double variance = std::max(one.seen_variance, one.least_variance) +
                          std::max(other.seen_variance, other.least_variance);
  const double doubt = std::pow(one.seen_variance, 2) / std::max(before_noise.repeat_count - 1, 1) +
                       std::pow(other.seen_variance, 2) / std::max(after_noise.repeat_count - 1, 1);
  const double degrees_of_freedom = doubt > 0 ? variance * variance / doubt : INFINITY;
  double noise = critical_value(degrees_of_freedom + kPriorDegreesOfFreedom) * std::sqrt(variance);
  const double gap = std::max(after.least - before.most, before.least - after.most);
  if (gap > 0 && can_be_told_by_rank(before_noise.repeat_count, after_noise.repeat_count)) {
    const double least =
        critical_value(INFINITY) * std::sqrt(one.least_variance + other.least_variance);
    noise = std::max(std::min(noise, std::abs(other.mean - one.mean) - gap), least);
  }
  return {one.mean, other.mean, noise};
}

}  // namespace sonde
