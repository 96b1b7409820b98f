#include "analysis/wait_targets.h"

#include <algorithm>
#include <map>

#include "analysis/call_sites.h"
#include "analysis/cpu_use.h"
#include "analysis/rows.h"

namespace sonde {

TargetKey target_key(const Thread& thread, const StateSpan& wait) {
  const std::string_view name =
      wait.target == 0 ? std::string_view() : thread.target_of(wait)->name;
  return {name, wait.kind, name.starts_with(kLockTargetPrefix) ? thread.process : ProcessId()};
}

std::vector<TargetTotal> total_by_target(const Profile& profile, const Filter& filter) {
  struct Sum {
    TargetTotal total;
    HashMap<StackId, int64_t> by_stack;
  };
  std::map<TargetKey, Sum> sums;
  const StackFilter passes(profile, filter);
  for (const ThreadId id : choose_threads(profile, filter)) {
    const Thread& thread = profile.threads[id];
    HashMap<std::pair<uint8_t, WaitKind>, Sum*> own_sums;
    for_each_span_in(thread, filter.window_ns(), [&](const StateSpan& span, Range<int64_t> part) {
      const int64_t duration_ns = part.end - part.begin;
      if (!is_waiting(span.state) || duration_ns <= 0 || !passes(span.stack)) return;
      Sum*& sum = own_sums[{span.target, span.kind}];
      if (!sum) sum = &sums[target_key(thread, span)];
      const int64_t count = span.count_in(duration_ns, (&span)[1].start_ns - span.start_ns);
      sum->total.total_ns += duration_ns;
      sum->total.count += count;
      sum->total.longest_ns = std::max(sum->total.longest_ns, duration_ns / count);
      sum->by_stack[span.stack] += duration_ns;
    });
  }
  const CallSiteFinder finder(profile);
  std::vector<TargetTotal> totals;
  for (auto& [key, sum] : sums) {
    TargetTotal& total = totals.emplace_back(std::move(sum.total));
    std::tie(total.name, total.kind, total.process) = key;
    std::map<FunctionId, int64_t> by_function;
    for (const auto& [stack, duration_ns] : sum.by_stack) {
      by_function[finder.find(stack).main_function()] += duration_ns;
    }
    total.function = heaviest_above(by_function, total.total_ns / 2).value_or(FunctionId());
  }
  std::ranges::stable_sort(totals, std::greater(), &TargetTotal::total_ns);
  return totals;
}

}  // namespace sonde
