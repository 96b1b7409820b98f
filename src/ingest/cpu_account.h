#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "model/samples.h"

namespace sonde {

// How long one thread has run, and how much of that its samples have reported.
class CpuAccount {
 public:
  CpuAccount() = default;
  explicit CpuAccount(int64_t start_ns) : counted_until_ns_(start_ns) {}

  void start_running(int64_t time_ns) {
    if (!running_since_ns_) running_since_ns_ = time_ns;
  }
  void stop_running(int64_t time_ns) {
    if (const auto since_ns = std::exchange(running_since_ns_, std::nullopt)) {
      unsampled_ns_ += time_ns - std::max(*since_ns, counted_until_ns_);
    }
  }

  // For a profile that starts that much later.
  void move_back(int64_t by_ns) {
    if (running_since_ns_) *running_since_ns_ -= by_ns;
    counted_until_ns_ -= by_ns;
  }

  // Fills in the CPU times of a sample of `event`. Without switches, they are guessed.
  void charge(Sample& sample, const SampledEvent& event, bool has_switches) {
    const int64_t gap_ns = sample.time_ns - counted_until_ns_;
    // A longer gap than this held a sleep.
    const int64_t guess_ns = gap_ns <= 2 * event.interval_ns ? gap_ns : event.interval_ns;
    const bool is_timed = has_switches && running_since_ns_;
    const int64_t timed_ns =
        is_timed ? unsampled_ns_ + std::min(gap_ns, sample.time_ns - *running_since_ns_) : 0;

    if (event.cpu_time == SampledEvent::CpuTime::kPeriod) {
      sample.cpu_ns = std::min<uint64_t>(sample.period, UINT32_MAX);
    } else {
      // The kernel's time may have gone unsampled, and must not be charged to this stack.
      sample.cpu_ns = saturated(
          is_timed ? std::min(timed_ns, (sample.count + 1) * event.interval_ns) : guess_ns);
    }
    sample.cpu_delta_us = saturated((is_timed ? timed_ns : sample.cpu_ns) / kNsPerUs);
    unsampled_ns_ = timed_ns % kNsPerUs;
    counted_until_ns_ = sample.time_ns;
    start_running(sample.time_ns);
  }

 private:
  static uint32_t saturated(int64_t value) { return std::clamp<int64_t>(value, 0, UINT32_MAX); }

  std::optional<int64_t> running_since_ns_;
  int64_t counted_until_ns_ = 0;
  int64_t unsampled_ns_ = 0;
};

}  // namespace sonde
