#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "analysis/selection.h"

namespace sonde {

// Some intervals of time, summed up.
struct Timing {
  int64_t count = 0;
  int64_t total_ns = 0;
  int64_t max_ns = 0;
  int64_t max_at_ns = 0;  // the start of the first of the longest
  int64_t p50_ns = 0;
  int64_t p90_ns = 0;
  int64_t p99_ns = 0;

  int64_t average_ns() const { return count == 0 ? 0 : total_ns / count; }
  Range<int64_t> longest_ns() const { return {max_at_ns, max_at_ns + max_ns}; }
};

// The states in which a task is off the CPU, as they are reported.
inline constexpr std::array kReportedStates = {RunState::kWoken, RunState::kPreempted,
                                               RunState::kBlocked, RunState::kSleeping,
                                               RunState::kOther};
inline constexpr std::array<std::string_view, 5> kReportedStateNames = {
    "wakeup", "preempted", "blocked", "sleeping", "other"};

// `run_ns`, `unknown_ns` and the totals of `timings` add up to `lifetime_ns`.
struct TaskStats {
  ThreadId thread;
  int64_t lifetime_ns = 0;
  int64_t run_ns = 0;
  int64_t unknown_ns = 0;
  std::optional<int64_t> migrations;
  int64_t sleeps_ended_unseen = 0;
  std::array<std::optional<Timing>, kReportedStates.size()> timings;  // none if not recorded
  std::optional<int64_t> faults;
  std::optional<int64_t> major_faults;
  std::vector<std::pair<ThreadId, int64_t>> wakers;  // most frequent first; no id for interrupts

  const std::optional<Timing>& timing(RunState state) const;
  Timing timing_or_zeros(RunState state) const { return timing(state).value_or(Timing()); }
  int64_t runnable_ns() const {
    return timing_or_zeros(RunState::kWoken).total_ns +
           timing_or_zeros(RunState::kPreempted).total_ns;
  }
};

struct CpuStats {
  const CpuRecord* record = nullptr;
  std::optional<Timing> idle;
  std::vector<std::pair<ThreadId, int64_t>> run_ns_by_task;  // longest first
  int64_t unknown_ns = 0;
};

struct ProcessStats {
  ProcessId process;
  int64_t thread_count = 0;
  int64_t run_ns = 0;
  int64_t runnable_ns = 0;
  std::optional<int64_t> faults;
};

struct ScheduleStats {
  Range<int64_t> window;
  std::vector<CpuStats> cpus;
  std::vector<TaskStats> tasks;         // by run time
  std::vector<ProcessStats> processes;  // by run time
  // Of all tasks. A bucket holds the latencies below its key, and from half of that on.
  std::optional<Timing> wakeups;
  std::map<int64_t, int64_t> wakeup_histogram;
  int64_t sleeps_ended_unseen = 0;  // their wake-up was not recorded, so they include its latency
  std::vector<std::pair<ThreadId, int64_t>> wakers;
};

// Throws if the profile has no scheduler events, or the filter names a task that is not there.
ScheduleStats analyze_schedule(const Profile& profile, const Filter& filter = {});

}  // namespace sonde
