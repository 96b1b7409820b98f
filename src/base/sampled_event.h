#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sonde {

// The name of the sampler that does without perf events.
inline constexpr std::string_view kPollingSampler = "poll";

// Something that triggers samples: a clock, a hardware counter, a tracepoint.
struct SampledEvent {
  // How a sample of this event turns into CPU time.
  enum class CpuTime : uint8_t {
    kNone,
    kPeriod,     // a clock: the period is in nanoseconds
    kEstimated,  // cycles: judged by the time between samples
  };

  std::string name;
  CpuTime cpu_time = CpuTime::kNone;
  int64_t interval_ns = 0;  // the intended time between samples; 0 if it counts occurrences

  bool measures_cpu() const { return cpu_time != CpuTime::kNone; }
  bool operator==(const SampledEvent&) const = default;
};

}  // namespace sonde
