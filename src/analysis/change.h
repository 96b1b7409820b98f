#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

// How a figure changed between two sets of runs, and whether chance alone could explain that.

namespace sonde {

// The values that a figure had in several repeats.
struct Moments {
  double sum = 0;
  double sum_of_squares = 0;
  double least = INFINITY;
  double most = 0;

  void add(double value) {
    sum += value;
    sum_of_squares += value * value;
    least = std::min(least, value);
    most = std::max(most, value);
  }
};

// What is known of the noise in one side's figures, besides their spread over the repeats.
struct NoiseModel {
  int repeat_count = 1;
  double run_count = 1;      // a repeat may be the mean of several
  double sample_weight = 0;  // 0 unless the figures are sampled
  double resolution = 0;
  double drift = 0;  // the part of a time by which even quiet runs differ
  double total = 0;  // of all functions

  bool is_exact() const { return resolution == 0; }
  bool is_of_time() const { return drift != 0; }
};

struct Change {
  double before = 0;  // each is the mean of a run
  double after = 0;
  // Chance exceeds this 1% of the time. With few repeats of a program that varies much more than
  // the NoiseModel expects, the rate is higher: see docs/comparing.md.
  double noise = 0;

  double difference() const { return after - before; }
  // None if only `before` is 0.
  std::optional<double> percent() const;
  bool is_within_noise() const;
};

// By Welch's t-test, and by whether the two sets of values overlap at all.
Change compare(const Moments& before, const NoiseModel& before_noise, const Moments& after,
               const NoiseModel& after_noise);

}  // namespace sonde
