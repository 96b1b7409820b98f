#pragma once

#include <algorithm>

#include "base/clock.h"

namespace sonde {

// Keeps a kind of work within a share of the time that passes, while allowing it a burst.
class TimeBudget {
 public:
  TimeBudget(double percent, int64_t burst_ns)
      : time_per_cost_(static_cast<int64_t>(100 / percent)), burst_ns_(burst_ns) {}

  bool allows_work() const {
    return monotonic_now_ns() >= paid_off_ns_ - burst_ns_ * time_per_cost_;
  }

  template <class Work>
  void spend(Work work) {
    const int64_t start_ns = monotonic_now_ns();
    const int64_t start_cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    work();
    const int64_t cost_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    paid_off_ns_ = std::max(paid_off_ns_, start_ns) + cost_ns * time_per_cost_;
  }

 private:
  int64_t time_per_cost_;
  int64_t burst_ns_;
  int64_t paid_off_ns_ = 0;
};

}  // namespace sonde
