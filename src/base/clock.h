#pragma once

#include <cstdint>
#include <ctime>

namespace sonde {

inline constexpr int64_t kNsPerUs = 1'000;
inline constexpr int64_t kNsPerMs = 1'000'000;
inline constexpr int64_t kNsPerSecond = 1'000'000'000;

inline int64_t clock_now_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kNsPerSecond + now.tv_nsec;
}

inline int64_t monotonic_now_ns() { return clock_now_ns(CLOCK_MONOTONIC); }

}  // namespace sonde
