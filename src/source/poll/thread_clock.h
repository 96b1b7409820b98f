#pragma once

#include "event/event.h"
#include "source/poll/scheduler_sums.h"

namespace sonde {

// Turns looks at one thread into its switches. How long it ran, waited for a CPU and slept between
// two looks is known. In what order, and in how many pieces, is not.
class ThreadClock {
 public:
  // `start` has the thread and the time at which it had these sums.
  ThreadClock(const Event& start, const SchedulerSums& sums, int64_t tick_ns, EventSink& sink);

  const SchedulerSums& settled_sums() const { return sums_; }
  int64_t settled_ns() const { return settled_ns_; }
  bool is_asleep() const { return is_asleep_; }
  int64_t asleep_since_ns() const { return asleep_since_ns_; }

  // It has not run since the last look.
  void see_same_sleep(int64_t now_ns) { settled_ns_ = now_ns; }
  // Returns whether that is a new sleep.
  bool see_asleep(int64_t now_ns, const SchedulerSums& sums);
  // `has_slept` tells sleep from the lag of the sums.
  void see_running(int64_t now_ns, const SchedulerSums& sums, bool has_slept);

 private:
  struct Parts {
    int64_t run_ns;
    int64_t queued_ns;
    int64_t slept_ns;
  };

  Parts settle(int64_t now_ns, const SchedulerSums& sums, bool has_slept);
  // Returns the run's end time.
  int64_t queue_and_run(int64_t time_ns, const Parts& parts);
  void switch_at(int64_t time_ns, SwitchEvent change);

  int32_t pid_;
  int32_t tid_;
  int64_t tick_ns_;
  EventSink& sink_;
  SchedulerSums sums_;
  int64_t settled_ns_;
  int64_t unplaced_run_ns_ = 0;  // what the sums told late; negative while they lag
  int64_t asleep_since_ns_ = 0;
  bool is_asleep_ = false;
};

}  // namespace sonde
