#include "passes/switch_costs.h"

#include <algorithm>
#include <tuple>

#include "base/clock.h"

namespace sonde {
namespace {

// In a virtual machine, reprogramming the timer and the counters takes several exits to the host.
constexpr int64_t kCostliestSwitchNs = 25 * kNsPerUs;
// A shortfall below either is within the error of `cpu_ns`.
constexpr int64_t kLeastShortfallNs = 5 * kNsPerMs;
constexpr int64_t kLeastShortfallDivisor = 50;

struct RunEnd {
  StateSpan* next;  // the span that follows the run
  int32_t room_ns;  // by which the run can grow, or each of a folded one's runs
  int16_t cpu;      // -1 if its place among the runs of its CPU is not known
};

template <class Visit>
void for_each_thread_run(Profile& profile, Visit visit) {
  for (Thread& thread : profile.threads) {
    if (thread.is_cpu_track) continue;
    for (size_t i = 0; i + 1 < thread.spans.size(); ++i) {
      if (thread.spans[i].state == RunState::kRunning) visit(thread.spans, i);
    }
  }
}

// A run may grow neither past its thread's next state, nor into the next run on its CPU.
std::vector<RunEnd> find_run_ends(Profile& profile, size_t count) {
  std::vector<RunEnd> ends;
  ends.reserve(count);
  for_each_thread_run(profile, [&](std::vector<StateSpan>& spans, size_t run) {
    StateSpan& next = spans[run + 1];
    // The latency of a wake-up is measured exactly.
    const bool can_shrink =
        run + 2 < spans.size() && is_waiting(next.state) && next.state != RunState::kWoken;
    const int64_t wait_ns = can_shrink ? spans[run + 2].start_ns - next.start_ns : 0;
    ends.push_back({&next,
                    static_cast<int32_t>(std::min(wait_ns / next.count(), kCostliestSwitchNs)),
                    next.folded_count == 0 ? spans[run].cpu : int16_t{-1}});
  });
  std::ranges::sort(ends, {},
                    [](const RunEnd& end) { return std::tuple(end.cpu, end.next->start_ns); });
  for (size_t i = 0; i + 1 < ends.size(); ++i) {
    if (ends[i].cpu < 0 || ends[i].cpu != ends[i + 1].cpu) continue;
    const int64_t free_ns = ends[i + 1].next[-1].start_ns - ends[i].next->start_ns;
    ends[i].room_ns = static_cast<int32_t>(std::clamp<int64_t>(free_ns, 0, ends[i].room_ns));
  }
  return ends;
}

}  // namespace

void add_switch_costs(Profile& profile, int64_t cpu_ns) {
  // The switches of whole CPUs leave no gaps, and rough ones come from the kernel's sums.
  if (profile.coverage.all_cpus || profile.coverage.rough_switches) return;
  int64_t shortfall_ns = cpu_ns;
  int64_t run_count = 0;
  size_t row_count = 0;
  for_each_thread_run(profile, [&](const std::vector<StateSpan>& spans, size_t run) {
    if (shortfall_ns > 0) shortfall_ns -= spans[run + 1].start_ns - spans[run].start_ns;
    run_count += spans[run].count();
    ++row_count;
  });
  if (shortfall_ns < std::max(kLeastShortfallNs, cpu_ns / kLeastShortfallDivisor) ||
      shortfall_ns > run_count * kCostliestSwitchNs) {
    return;
  }
  // Each run gets an equal share, and what does not fit goes to the others.
  std::vector<RunEnd> ends = find_run_ends(profile, row_count);
  std::ranges::sort(ends, {}, &RunEnd::room_ns);
  for (const RunEnd& end : ends) {
    const int64_t count = std::min(end.next[-1].count(), end.next->count());
    const int64_t cost_ns = std::min<int64_t>(end.room_ns, shortfall_ns / run_count) * count;
    run_count -= count;
    end.next->start_ns += cost_ns;
    shortfall_ns -= cost_ns;
  }
}

}  // namespace sonde
