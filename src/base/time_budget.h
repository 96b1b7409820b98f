#pragma once

#include <algorithm>

#include "base/clock.h"

namespace sonde {

// Keeps a kind of work within a share of the time that passes, while allowing it a burst.
class TimeBudget {
 public:
  TimeBudget(int64_t percent, int64_t burst_ns) : percent_(percent), burst_ns_(burst_ns) {}

  bool allows_work() const {
    return monotonic_now_ns() >= paid_off_ns_ - burst_ns_ * 100 / percent_;
  }

  template <class Work>
  void spend(Work work) {
    const int64_t start_ns = monotonic_now_ns();
    const int64_t start_cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    work();
    const int64_t cost_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    paid_off_ns_ = std::max(paid_off_ns_, start_ns) + cost_ns * 100 / percent_;
  }

 private:
  int64_t percent_;
  int64_t burst_ns_;
  int64_t paid_off_ns_ = 0;
};

}  // namespace sonde
