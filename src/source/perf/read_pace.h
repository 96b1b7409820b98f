#pragma once

#include <algorithm>

#include "base/clock.h"

namespace sonde {

inline constexpr int kShortestReadIntervalMs = 2;

// A new mapping's file should be opened before its process can end or delete it, and a sleeping
// thread's stack read before it wakes. But each look takes a CPU from the program, so the longer
// nothing has called for one, the rarer they get.
struct ReadPace {
  int64_t since_task_change_ns;
  int64_t since_sleep_ns;
  bool has_missable_waits;

  int interval_ms() const {
    constexpr int64_t kQuietNsPerMs = 16 * kNsPerMs;
    // Of fleeting waits this sees enough, and of long ones all.
    constexpr int kUnhurriedMs = 8;
    const int64_t for_sleeps_ms =
        std::max<int64_t>(since_sleep_ns / kQuietNsPerMs, has_missable_waits ? 0 : kUnhurriedMs);
    return static_cast<int>(
        std::clamp<int64_t>(std::min(since_task_change_ns / kQuietNsPerMs, for_sleeps_ms),
                            kShortestReadIntervalMs, INT32_MAX));
  }
};

}  // namespace sonde
