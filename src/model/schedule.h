#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/thread_states.h"
#include "model/code.h"

// When threads did not run, and why; what CPUs did; and how memory grew.

namespace sonde {

using ThreadId = Id<struct Thread>;

// It lasts until the next one starts. A thread's last span is kEnded.
struct StateSpan {
  int64_t start_ns = 0;
  StackId stack;   // of a wait; its innermost frame is a label for `kind`
  ThreadId waker;  // who ended this sleep; none for an interrupt, or if it was not seen
  int16_t cpu = -1;
  // Unless it is 0, this row is the sum of that many short spans of about equal length, and its
  // place in time is only roughly theirs. passes/span_folding.h says more.
  uint16_t folded_count = 0;
  RunState state = RunState::kUnknown;
  WaitKind kind = WaitKind::kOther;
  bool stack_is_estimated = false;  // it is that of a similar wait, or of a nearby sample
  uint8_t target = 0;               // of a sleep: a row of its thread's, counted from 1

  int64_t count() const { return std::max<int64_t>(folded_count, 1); }
  // How many of those lie in a part of its length.
  int64_t count_in(int64_t part_ns, int64_t length_ns) const {
    if (part_ns == length_ns) return count();
    const double share = static_cast<double>(part_ns) / static_cast<double>(length_ns);
    return std::max<int64_t>(std::llround(share * folded_count), 1);
  }
  bool operator==(const StateSpan&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const StateSpan& span) {
    return Hash::combine(std::move(hash), span.start_ns, span.stack, span.waker, span.cpu,
                         span.state);
  }
};

// While a thread waited for a lock, this one was seen to hold it.
struct HolderSighting {
  int64_t time_ns = 0;
  ThreadId holder;

  bool operator==(const HolderSighting&) const = default;
};

struct FaultCounts {
  int64_t all = 0;
  int64_t major = 0;

  bool operator==(const FaultCounts&) const = default;
};

struct MemoryGrowth {
  int64_t time_ns = 0;
  int64_t bytes = 0;
  StackId stack;

  bool operator==(const MemoryGrowth&) const = default;
};

struct MemoryPoint {
  int64_t time_ns = 0;
  MemoryBytes bytes{};

  bool operator==(const MemoryPoint&) const = default;
};

struct CpuRecord {
  int32_t cpu = 0;
  std::vector<Range<int64_t>> idle;
  int64_t unknown_ns = 0;
  int64_t dropped_events = 0;
  int64_t drops_of_unknown_size = 0;

  bool operator==(const CpuRecord&) const = default;
};

// What a recording could see. A figure that it could not see is not 0, but missing.
struct Coverage {
  bool switches = false;
  bool sleep_states = false;  // blocked from sleeping
  bool wakeups = false;
  bool all_cpus = false;  // and so idle time, and every wake-up
  bool faults = false;
  bool major_faults = false;
  bool memory_growth = false;
  // Context switches were not seen, but worked out from the scheduler's sums, without their CPUs.
  bool rough_switches = false;
  // The kernel was not sampled, and yet the samples hold its time, in the callers of its calls.
  bool kernel_time_in_callers = false;
  // The file does not say which threads share a process, or even which thread a sample is of.
  bool lacks_pids = false;
  bool lacks_tids = false;

  bool operator==(const Coverage&) const = default;
};

}  // namespace sonde
