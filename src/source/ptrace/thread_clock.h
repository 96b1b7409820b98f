#pragma once

#include "base/file.h"
#include "event/event.h"

namespace sonde {

// What the scheduler has added up for a thread. While the thread is on a CPU these lag by up to a
// tick of the kernel; while it is stopped or asleep they are exact.
struct SchedulerSums {
  int64_t run_ns = 0;
  int64_t queued_ns = 0;
  int64_t turns = 0;

  bool operator==(const SchedulerSums&) const = default;
};

// Turns looks at one thread into its switches. How long it ran, waited for a CPU and slept between
// two looks is known. In what order, and in how many pieces, is not.
class ThreadClock {
 public:
  ThreadClock(int32_t pid, int32_t tid, int64_t now_ns, bool is_new, EventSink& sink);

  // Nothing if the kernel keeps none.
  std::optional<SchedulerSums> read_sums() const;
  const SchedulerSums& settled_sums() const { return sums_; }
  bool is_asleep() const { return is_asleep_; }
  int64_t asleep_since_ns() const { return asleep_since_ns_; }
  int64_t settled_ns() const { return settled_ns_; }

  // It has not run since the last look.
  void see_same_sleep(int64_t now_ns) { settled_ns_ = now_ns; }
  void see_asleep(int64_t now_ns, const SchedulerSums& sums);
  // `has_slept` tells sleep from the time that our stops take.
  void see_stopped(int64_t now_ns, const SchedulerSums& sums, bool has_slept);

  // The CPU time that a sample stands for. A burst that was caught by chance stands for a whole
  // interval, like any sample, so those that were missed do not all go to the next stack.
  int64_t take_sample_ns(int64_t now_ns, int64_t interval_ns);
  int64_t unsampled_ns() const { return sums_.run_ns - sampled_ns_; }

 private:
  struct Parts {
    int64_t run_ns;
    int64_t queued_ns;
    int64_t slept_ns;
  };

  Parts parts_until(int64_t now_ns, const SchedulerSums& sums) const;
  // Returns when that is over.
  int64_t queue_and_run(int64_t time_ns, const Parts& parts);
  void switch_at(int64_t time_ns, SwitchEvent change);

  int32_t pid_;
  int32_t tid_;
  EventSink& sink_;
  UniqueFd file_;  // none if there are too many; it is then opened for each look
  SchedulerSums sums_;
  int64_t settled_ns_;
  int64_t asleep_since_ns_ = 0;
  int64_t sampled_ns_ = 0;
  int64_t awake_unsampled_since_ns_;
  bool is_asleep_ = false;
};

}  // namespace sonde
