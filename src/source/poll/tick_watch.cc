#include "source/poll/tick_watch.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/own_resources.h"
#include "os/procfs.h"

namespace sonde {
namespace {

// What an interrupt and a switch may take in a virtual machine.
constexpr int64_t kLongestSwitchNs = 50 * kNsPerUs;
// How long before a tick we wake. Short, so that little else happens until then.
constexpr int64_t kLeadNs = 300 * kNsPerUs;

// The kernel ends such a sleep in any timer's interrupt that comes between the two times.
void sleep_until_between(int64_t earliest_ns, int64_t latest_ns) {
  prctl(PR_SET_TIMERSLACK, std::max<int64_t>(latest_ns - earliest_ns, 1));
  const timespec time{earliest_ns / kNsPerSecond, earliest_ns % kNsPerSecond};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr);
}

void sleep_until_shortly_before(int64_t tick_ns) {
  sleep_until_between(tick_ns - kLeadNs, tick_ns - kLeadNs);
}

// The first that leaves time to prepare for it. `tick_time_ns` is that of any other.
int64_t next_tick_ns(int64_t tick_time_ns) {
  const int64_t period_ns = kernel_tick_ns();
  return tick_time_ns + ((monotonic_now_ns() + kLeadNs - tick_time_ns) / period_ns + 1) * period_ns;
}

}  // namespace

int64_t kernel_tick_ns() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec;
}

// The coarse clock moves at a tick. If we lose the CPU at the tick, our last reading before it is
// still right, and if sooner, too early. So of several, the one longest after a move is the best.
int64_t measure_tick_time_ns() {
  constexpr int kMostTicks = 4;
  std::pair<int64_t, int64_t> best_age_and_time_ns;
  for (int tick = 0; tick < kMostTicks; ++tick) {
    // A thread that has just slept is seldom preempted.
    if (tick != 0) sleep_until_shortly_before(next_tick_ns(best_age_and_time_ns.second));
    const int64_t coarse_ns = clock_now_ns(CLOCK_MONOTONIC_COARSE);
    int64_t before_ns = monotonic_now_ns();
    for (int64_t now_ns = before_ns; clock_now_ns(CLOCK_MONOTONIC_COARSE) == coarse_ns;) {
      before_ns = std::exchange(now_ns, monotonic_now_ns());
    }
    if (monotonic_now_ns() - before_ns < 2 * kLongestSwitchNs) return before_ns;
    best_age_and_time_ns = std::max(best_age_and_time_ns, {before_ns - coarse_ns, before_ns});
  }
  return best_age_and_time_ns.second;
}

std::optional<size_t> thread_ticked_in_user_space(const TickReading& before,
                                                  const TickReading& after, int64_t tick_time_ns) {
  const int64_t queued_ns = after.own_queued_ns - before.own_queued_ns;
  const bool woke_at_tick = queued_ns < kLongestSwitchNs && after.time_ns >= tick_time_ns &&
                            after.time_ns < tick_time_ns + 3 * kLongestSwitchNs;
  if (!woke_at_tick || after.user_ns == before.user_ns || after.system_ns != before.system_ns) {
    return std::nullopt;
  }
  for (size_t i = 0; i < after.threads.size(); ++i) {
    const int64_t run_ns = after.threads[i].run_ns - before.threads[i].run_ns;
    const int64_t turn_count = after.threads[i].turns - before.threads[i].turns;
    // Either way, it was the one that had the CPU at the tick. It cannot have got it before we
    // slept.
    const bool ran_throughout = turn_count == 1 && run_ns > tick_time_ns - before.time_ns &&
                                run_ns < after.time_ns - before.time_ns;
    const bool ran_alone = turn_count > 0 && run_ns == after.cpu_ns - before.cpu_ns;
    if (ran_throughout || ran_alone) return i;
  }
  return std::nullopt;
}

TickWatch::TickWatch(int32_t pid, const std::vector<int32_t>& tids, int32_t cpu,
                     int64_t tick_time_ns)
    : pid_(pid),
      tids_(tids),
      cpu_(cpu),
      tick_time_ns_(tick_time_ns),
      own_sums_(gettid()),
      sums_(tids.begin(), tids.end()) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  request_prompt_wakeups();
  is_pinned_ = sched_setaffinity(0, sizeof cpus, &cpus) == 0;
  for (SchedulerSumsFile& file : sums_) file.read();  // which opens it
}

void TickWatch::read_process(TickReading& reading) const {
  // A process's clock is its inverted pid, and then three bits for what it counts.
  const auto read = [&](int kind) { return clock_now_ns(~pid_ * 8 + kind); };
  reading.user_ns = read(1);
  reading.system_ns = read(0) - reading.user_ns;
  reading.cpu_ns = read(2);
}

void TickWatch::read_threads(TickReading& reading) {
  reading.own_queued_ns = own_sums_.read().value_or(SchedulerSums()).queued_ns;
  for (SchedulerSumsFile& file : sums_) {
    reading.threads.push_back(file.read().value_or(SchedulerSums()));
  }
}

std::optional<int32_t> TickWatch::catch_thread() {
  constexpr int64_t kShortestSleepNs = 2 * kLongestSwitchNs;
  constexpr int64_t kMarginNs = 3 * kNsPerUs;
  if (!is_pinned_) return std::nullopt;
  const int64_t tick_ns = next_tick_ns(tick_time_ns_);
  sleep_until_shortly_before(tick_ns);
  TickReading before;
  TickReading after;
  read_threads(before);
  read_process(before);
  before.time_ns = monotonic_now_ns();
  if (before.time_ns > tick_ns - kShortestSleepNs) return std::nullopt;
  sleep_until_between(tick_ns - kMarginNs, tick_ns + kMarginNs);
  after.time_ns = monotonic_now_ns();
  read_process(after);
  read_threads(after);

  const std::optional<size_t> index = thread_ticked_in_user_space(before, after, tick_ns);
  if (!index) return std::nullopt;
  caught_index_ = *index;
  caught_sums_ = after.threads[*index];
  const std::optional<ThreadStat> stat = read_thread_stat(pid_, tids_[*index]);
  const bool still_waits = stat && stat->is_running && stat->last_cpu == cpu_ && is_still_caught();
  return still_waits ? std::optional(tids_[*index]) : std::nullopt;
}

}  // namespace sonde
