#pragma once

#include <algorithm>
#include <span>

#include "model/profile.h"

// When threads were on a CPU: exactly where switches were recorded, and else by their samples.

namespace sonde {

// Calls `visit(span, part)` with the part of each of the thread's states that lies in `range_ns`.
template <class Visit>
void for_each_span_in(const Thread& thread, Range<int64_t> range_ns, Visit visit) {
  const std::vector<StateSpan>& spans = thread.spans;
  size_t at =
      std::ranges::upper_bound(spans, range_ns.begin, {}, &StateSpan::start_ns) - spans.begin();
  for (at -= at != 0; at + 1 < spans.size() && spans[at].start_ns < range_ns.end; ++at) {
    visit(spans[at], Range<int64_t>{std::max(spans[at].start_ns, range_ns.begin),
                                    std::min(spans[at + 1].start_ns, range_ns.end)});
  }
}

inline constexpr Range<int64_t> kAllTime{0, INT64_MAX};

// In order. Those that overlap or touch become one.
std::vector<Range<int64_t>> join_overlapping(std::vector<Range<int64_t>> ranges);

constexpr bool is_running(RunState state) { return state == RunState::kRunning; }
constexpr bool wants_cpu(RunState state) { return is_running(state) || is_runnable(state); }

// For how long the thread was in a state that `matches` accepts.
template <class Matches>
int64_t time_in(const Thread& thread, Matches matches, Range<int64_t> range_ns = kAllTime) {
  int64_t total_ns = 0;
  for_each_span_in(thread, range_ns, [&](const StateSpan& span, Range<int64_t> part) {
    if (matches(span.state)) total_ns += part.end - part.begin;
  });
  return total_ns;
}

// None if the profile cannot tell.
std::optional<int64_t> cpu_time_of(const Profile& profile, std::span<const ThreadId> threads,
                                   Range<int64_t> range_ns);

// Whether CPU time is known from switches. Samples alone may leave out the kernel.
bool has_exact_runs(const Profile& profile);

// How long the threads were ready but had no CPU.
int64_t queued_time_of(const Profile& profile, std::span<const ThreadId> threads,
                       Range<int64_t> range_ns);

// Whether, while none of the threads ran, more wall time went to waiting for a CPU than to sleep.
bool queue_more_than_sleep(const Profile& profile, std::span<const ThreadId> threads);

// How many of some threads ran at each moment.
class Parallelism {
 public:
  // None if the profile cannot tell.
  static std::optional<Parallelism> of(const Profile& profile, std::span<const ThreadId> threads);

  int64_t cpu_ns_in(Range<int64_t> range_ns) const;
  // The average number of busy CPUs in each of `count` equal slices.
  std::vector<double> by_slice(Range<int64_t> range_ns, size_t count) const;
  // For how long no CPU was busy, then one, and so on. Empty if the order of the runs is lost.
  std::vector<int64_t> ns_by_level(Range<int64_t> range_ns) const;

 private:
  struct Change {
    int64_t time_ns = 0;
    int64_t level = 0;  // from then on
    int64_t cpu_ns_before = 0;
  };

  int64_t cpu_ns_before(int64_t time_ns) const;

  std::vector<Change> changes_;
  bool has_true_order_ = true;
};

}  // namespace sonde
