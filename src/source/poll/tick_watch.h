#pragma once

#include <optional>
#include <vector>

#include "source/poll/scheduler_sums.h"

// Finds a moment at which a thread can be stopped without cutting a system call short.
//
// Nothing in /proc says whether a running thread is in a system call. But each tick of the kernel's
// clock is counted as user or as system time. So we wake on the thread's own CPU, in the interrupt
// of a tick, and thereby take that CPU from it. If the tick counted as user time, the thread now
// waits in user space.

namespace sonde {

int64_t kernel_tick_ns();
// The time of some tick, from which the others follow. It keeps a CPU busy until the next, and is
// too early if we lose that CPU sooner.
int64_t measure_tick_time_ns();

struct TickReading {
  int64_t time_ns = 0;
  int64_t own_queued_ns = 0;
  // Of the whole process. The first two are counted in ticks.
  int64_t user_ns = 0;
  int64_t system_ns = 0;
  int64_t cpu_ns = 0;
  std::vector<SchedulerSums> threads;
};

// The readings are from just before a sleep that was to end at the tick, and from just after it.
// Gives the thread that was ticked in user space and has not run since, if it is on our CPU.
std::optional<size_t> thread_ticked_in_user_space(const TickReading& before,
                                                  const TickReading& after, int64_t tick_time_ns);

// For a thread of ours that is there only for this: it stays on the given CPU.
class TickWatch {
 public:
  TickWatch(int32_t pid, const std::vector<int32_t>& tids, int32_t cpu, int64_t tick_time_ns);

  // Sleeps until the next tick. The thread that it gives must be stopped at once.
  std::optional<int32_t> catch_thread();
  // Whether that thread has not run since. An idle CPU may take it over at any moment.
  bool is_still_caught() { return sums_[caught_index_].read() == caught_sums_; }

 private:
  void read_process(TickReading& reading) const;
  void read_threads(TickReading& reading);

  const int32_t pid_;
  const std::vector<int32_t> tids_;
  const int32_t cpu_;
  const int64_t tick_time_ns_;
  SchedulerSumsFile own_sums_;
  std::vector<SchedulerSumsFile> sums_;
  size_t caught_index_ = 0;
  SchedulerSums caught_sums_;
  bool is_pinned_ = false;
};

}  // namespace sonde
