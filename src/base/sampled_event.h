#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sonde {

// The name of the sampler that does without perf events.
inline constexpr std::string_view kPollingSampler = "poll";

// The one event of a profile that was read from folded stacks.
inline constexpr std::string_view kFoldedEventName = "folded";
inline constexpr int64_t kMillion = 1'000'000;

// Something that triggers samples: a clock, a hardware counter, a tracepoint.
struct SampledEvent {
  // How a sample of this event turns into CPU time.
  enum class CpuTime : uint8_t {
    kNone,
    kPeriod,     // a clock: the period is in nanoseconds
    kEstimated,  // cycles: judged by the time between samples
  };

  // Some formats hold no single samples, but a sum for each stack. That sum is then the period of
  // a sample without a time, and this says what it is of. Times are in nanoseconds.
  enum class Sum : uint8_t {
    kNone,
    kSamples,
    kMillionths,  // of a count that has fractions
    kCount,
    kBytes,
    kTime,  // of an unknown kind
    kCpuTime,
    kWaitTime,
    kWallTime,
  };

  std::string name;
  CpuTime cpu_time = CpuTime::kNone;
  int64_t interval_ns = 0;  // the intended time between samples; 0 if it counts occurrences
  Sum sum = Sum::kNone;
  bool has_counts = false;  // of the samples in each sum

  bool measures_cpu() const { return cpu_time != CpuTime::kNone; }
  bool operator==(const SampledEvent&) const = default;
};

}  // namespace sonde
