#pragma once

#include <linux/perf_event.h>

#include <string>
#include <string_view>

namespace sonde {

struct EventCode {
  uint32_t type = 0;
  uint64_t config = 0;

  bool is_clock() const {
    return type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
  }
  // On hybrid processors the upper half of `config` says which kind of core.
  bool is_cycles() const {
    return type == PERF_TYPE_HARDWARE && (config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
  }
  // It needs one of the processor's few counters.
  bool is_hardware() const {
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
  }
  bool operator==(const EventCode&) const = default;
};

inline constexpr EventCode kCpuClock{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};
inline constexpr EventCode kCycles{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES};
inline constexpr EventCode kDummyEvent{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY};

// Takes perf's names: "page-faults", "L1-dcache-load-misses", "r01c2", "sched:sched_switch".
// Throws for any other.
EventCode event_code_from_name(std::string_view name);
std::string event_name_from_code(EventCode code);

}  // namespace sonde
