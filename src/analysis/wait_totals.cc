#include "analysis/wait_totals.h"

#include <algorithm>
#include <map>

#include "analysis/caller_split.h"
#include "analysis/function_names.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

void add_to(WaitTotal& total, const WaitTotal& part) {
  total.total_ns += part.total_ns;
  total.count += part.count;
  total.threads.insert(part.threads.begin(), part.threads.end());
  total.stacks.insert(part.stacks.begin(), part.stacks.end());
  for (const auto& [target, total_ns] : part.ns_by_target) total.ns_by_target[target] += total_ns;
  if (part.longest_ns < total.longest_ns) return;
  total.longest_ns = part.longest_ns;
  total.longest_start_ns = part.longest_start_ns;
  total.longest_thread = part.longest_thread;
}

// A stack's label gives its kind.
std::map<StackId, WaitTotal> total_by_stack(const Profile& profile) {
  std::map<StackId, WaitTotal> totals;
  for (const ThreadId id : profile.threads.ids()) {
    profile.threads[id].for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (!is_waiting(span.state)) return;
      WaitTotal& total = totals[span.stack];
      total.kind = span.kind;
      total.threads.insert(total.threads.end(), id);
      const int64_t duration_ns = end_ns - span.start_ns;
      total.total_ns += duration_ns;
      total.count += span.count();
      if (const WaitTarget* target = profile.threads[id].target_of(span)) {
        total.ns_by_target[target->name] += duration_ns;
      }
      if (duration_ns / span.count() < total.longest_ns) return;
      total.longest_ns = duration_ns / span.count();
      total.longest_start_ns = span.start_ns;
      total.longest_thread = id;
    });
  }
  return totals;
}

void add_rows_of_place(const CallSiteFinder& finder, const std::vector<WaitTotal>& parts,
                       std::vector<WaitTotal>& rows) {
  std::vector<CalledAmount> amounts;
  for (const WaitTotal& part : parts) {
    amounts.push_back({.weight = part.total_ns});
    if (part.site.function) amounts.back().callers = finder.callers_of_site(*part.stacks.begin());
  }
  const CallerSplit split = split_by_callers(amounts);
  std::map<std::pair<WaitKind, FunctionId>, WaitTotal> by_caller;
  for (size_t i = 0; i < parts.size(); ++i) {
    const FunctionId caller = split.callers[i];
    WaitTotal& row = by_caller[{parts[i].kind, caller}];
    row.kind = parts[i].kind;
    row.site = parts[i].site;
    row.site.caller = caller;
    row.is_told_by_caller = split.divides && caller;
    row.is_caller_direct = split.is_direct;
    add_to(row, parts[i]);
  }
  for (auto& entry : by_caller) rows.push_back(std::move(entry.second));
}

}  // namespace

std::vector<WaitTotal> total_waits(const Profile& profile) {
  using Place = std::tuple<FunctionId, FunctionId, StringId, uint32_t>;
  const CallSiteFinder finder(profile);
  std::map<Place, std::vector<WaitTotal>> by_place;
  for (auto& [stack, total] : total_by_stack(profile)) {
    if (total.kind != WaitKind::kCpu) total.site = finder.find(stack);
    total.stacks = {stack};
    const CallSite& site = total.site;
    const Place place{site.function, site.library_callee, site.file, site.line};
    by_place[place].push_back(std::move(total));
  }
  std::vector<WaitTotal> rows;
  for (const auto& entry : by_place) add_rows_of_place(finder, entry.second, rows);
  std::ranges::stable_sort(rows, std::greater(), &WaitTotal::total_ns);
  return rows;
}

std::string name_of_thread(const Profile& profile, const CallSiteFinder& finder,
                           const Thread& thread) {
  if (thread.is_main || thread.name != profile.processes[thread.process].name) return thread.name;
  for (const StateSpan& span : thread.spans) {
    if (!is_asleep(span.state) || !span.stack) continue;
    const std::vector<FunctionId> functions = finder.own_functions(span.stack);
    const bool is_whole = outermost_frame(profile, span.stack).address.has_value();
    if (!is_whole || functions.empty()) continue;
    const std::string_view name = profile.name_of(functions.back());
    const bool says_little = !profile.functions[functions.back()].is_named || is_closure_name(name);
    return says_little ? thread.name : without_parameters(name);
  }
  return thread.name;
}

}  // namespace sonde
