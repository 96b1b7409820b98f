#include "source/poll/thread_clock.h"

#include <algorithm>

#include "base/clock.h"

namespace sonde {

ThreadClock::ThreadClock(const Event& start, const SchedulerSums& sums, int64_t tick_ns,
                         EventSink& sink)
    : pid_(start.pid),
      tid_(start.tid),
      tick_ns_(tick_ns),
      sink_(sink),
      sums_(sums),
      settled_ns_(start.time_ns) {
  switch_at(settled_ns_, {.out = false});
}

void ThreadClock::switch_at(int64_t time_ns, SwitchEvent change) {
  sink_.on_event({time_ns, pid_, tid_, kUnknownCpu, change});
  is_asleep_ = change.out && !change.preempted;
  if (is_asleep_) asleep_since_ns_ = time_ns;
}

ThreadClock::Parts ThreadClock::settle(int64_t now_ns, const SchedulerSums& sums, bool has_slept) {
  const int64_t all_ns = std::max<int64_t>(now_ns - settled_ns_, 0);
  const int64_t told_run_ns = sums.run_ns - sums_.run_ns + unplaced_run_ns_;
  Parts parts{std::clamp<int64_t>(told_run_ns, 0, all_ns)};
  parts.queued_ns = std::clamp<int64_t>(sums.queued_ns - sums_.queued_ns, 0, all_ns - parts.run_ns);
  (has_slept ? parts.slept_ns : parts.run_ns) += all_ns - parts.run_ns - parts.queued_ns;
  unplaced_run_ns_ = std::clamp(told_run_ns - parts.run_ns, -tick_ns_, tick_ns_);
  sums_ = sums;
  settled_ns_ += all_ns;
  return parts;
}

int64_t ThreadClock::queue_and_run(int64_t time_ns, const Parts& parts) {
  // Each wake-up is followed by a moment in the queue.
  constexpr int64_t kShortestQueueingNs = 100 * kNsPerUs;
  if (is_asleep_) switch_at(time_ns, {.out = false});
  if (parts.queued_ns >= kShortestQueueingNs) {
    switch_at(time_ns, {.out = true, .preempted = true});
    switch_at(time_ns + parts.queued_ns, {.out = false});
  }
  return time_ns + parts.queued_ns + parts.run_ns;
}

bool ThreadClock::see_asleep(int64_t now_ns, const SchedulerSums& sums) {
  // No new turn on a CPU: the last look read the sums just before it fell asleep.
  if (is_asleep_ && sums.turns == sums_.turns) {
    unplaced_run_ns_ += sums.run_ns - sums_.run_ns;
    sums_ = sums;
    see_same_sleep(now_ns);
    return false;
  }
  const int64_t start_ns = settled_ns_;
  const Parts parts = settle(now_ns, sums, true);
  unplaced_run_ns_ = std::max<int64_t>(unplaced_run_ns_, 0);  // now the sums are exact
  switch_at(queue_and_run(start_ns + (is_asleep_ ? parts.slept_ns / 2 : 0), parts), {.out = true});
  return true;
}

void ThreadClock::see_running(int64_t now_ns, const SchedulerSums& sums, bool has_slept) {
  const int64_t start_ns = settled_ns_;
  const Parts parts = settle(now_ns, sums, has_slept || is_asleep_);
  if (!is_asleep_ && parts.slept_ns != 0) switch_at(start_ns, {.out = true});
  queue_and_run(start_ns + parts.slept_ns, parts);
}

}  // namespace sonde
