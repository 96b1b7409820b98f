#pragma once

#include <algorithm>
#include <cstdint>

namespace sonde {

// How long to wait from the start of one look to the next. `cost_ns` is the CPU time that one
// takes.
//
// With very many threads, the looks must leave time for them to run. And if the program keeps every
// CPU busy, our time is taken from it, so we keep to half a percent of them all.
inline int64_t pause_between_looks_ns(int64_t usual_ns, int64_t cost_ns,
                                      size_t running_thread_count, size_t cpu_count) {
  constexpr int64_t kLongestPauseNs = 32'000'000;  // the channel has room for that many samples
  const int64_t wanted_ns =
      running_thread_count < cpu_count
          ? 2 * cost_ns
          : std::max<int64_t>(2, 200 / static_cast<int64_t>(cpu_count)) * cost_ns;
  return std::max(usual_ns, std::min(wanted_ns, kLongestPauseNs));
}

}  // namespace sonde
