#include "analysis/slowest.h"

#include <algorithm>
#include <set>

#include "base/clock.h"

namespace sonde {
namespace {

constexpr size_t kListedOfEachGroup = 10;

// `spans` are longest first.
LengthSpread spread_of(std::span<const WorkSpan> spans) {
  LengthSpread spread;
  for (const WorkSpan& span : spans) spread.count += span.count();
  int64_t longer_count = 0;
  for (const WorkSpan& span : spans) {
    const auto take_if_within = [&](int64_t percent, int64_t& length_ns) {
      if (longer_count * 100 <= spread.count * percent) length_ns = span.length_ns();
    };
    take_if_within(0, spread.max_ns);
    take_if_within(1, spread.p99_ns);
    take_if_within(10, spread.p90_ns);
    take_if_within(50, spread.p50_ns);
    longer_count += span.count();
  }
  return spread;
}

// Slow are those of the longest one's order of magnitude, and clearly above the median.
size_t count_slow(std::span<const WorkSpan> spans, const LengthSpread& spread) {
  if (spread.count == 1) return 1;
  const int64_t tenth_ns = spans[std::min(kListedOfEachGroup, spans.size()) - 1].length_ns();
  const int64_t beyond_noise_ns = std::max({spread.max_ns / 10, tenth_ns, 10 * spread.p99_ns});
  const int64_t least_ns =
      std::max(spread.p50_ns * 3 / 2 + 1, std::min(spread.max_ns / 4, beyond_noise_ns));
  return std::ranges::find_if(spans,
                              [&](const WorkSpan& span) {
                                return span.length_ns() < least_ns || span.folded_count != 0;
                              }) -
         spans.begin();
}

RankedSpans rank(std::span<const WorkSpan> spans, size_t slow_count, const LengthSpread& spread) {
  const std::span rest = spans.subspan(slow_count);
  const auto first_usual = std::ranges::find_if(rest, [&](const WorkSpan& span) {
    return span.length_ns() <= 10 * spread.p90_ns || span.folded_count != 0;
  });
  return {spans.first(slow_count), {rest.begin(), first_usual}, {first_usual, rest.end()}};
}

bool has_outliers(const LengthSpread& spread, size_t slow_count) {
  constexpr int64_t kFewestSpans = 20;
  return spread.count >= kFewestSpans && spread.max_ns >= 5 * kNsPerMs &&
         spread.max_ns >= std::max(10 * spread.p50_ns, 3 * spread.p90_ns) && slow_count != 0 &&
         static_cast<int64_t>(slow_count) * 10 <= spread.count;
}

WorkSpans choose_spans(const Profile& profile, const SlowestRequest& request, OwnPaths& paths) {
  std::vector<bool> is_chosen(profile.threads.size());
  for (const ThreadId id : choose_threads(profile, request.filter)) is_chosen[id.index()] = true;
  WorkSpans work = find_work_spans(profile, paths);
  keep_matching_spans(request.spans, work);
  const Range<int64_t> window_ns = request.filter.window_ns();
  std::erase_if(work.spans, [&](const WorkSpan& span) {
    return !is_chosen[span.thread.index()] || span.time_ns.end <= window_ns.begin ||
           span.time_ns.begin >= window_ns.end;
  });
  return work;
}

}  // namespace

Slowest find_slowest(const Profile& profile, const SlowestRequest& request) {
  OwnPaths paths(profile);
  WorkSpans work = choose_spans(profile, request, paths);
  std::ranges::stable_sort(work.spans, std::greater(), &WorkSpan::length_ns);
  Slowest slowest{work.are_turns, spread_of(work.spans)};
  Table<WorkGroupId, std::vector<WorkSpan>> by_group(work.groups.size());
  for (const WorkSpan& span : std::exchange(work.spans, {})) by_group[span.group].push_back(span);

  std::vector<std::pair<Slowest::Group, std::vector<Slowest::Span>>> found;
  for (const WorkGroupId id : by_group.ids()) {
    const std::span<const WorkSpan> spans = by_group[id];
    if (spans.empty()) continue;
    Slowest::Group group{work.groups[id], spread_of(spans)};
    const std::span slow = spans.first(count_slow(spans, group.spread));
    if (request.wants_only_outliers && !has_outliers(group.spread, slow.size())) continue;
    std::set<ThreadId> threads;
    for (const WorkSpan& span : spans) threads.insert(threads.end(), span.thread);
    group.threads.assign(threads.begin(), threads.end());
    group.slow_count = std::ssize(slow);
    for (const WorkSpan& span : slow) {
      group.slow_from_ns = span.length_ns();
      group.extra_ns += span.length_ns() - (spans.size() == 1 ? 0 : group.spread.p50_ns);
    }
    SpanCauses causes;
    if (!slow.empty()) {
      causes = find_span_causes(profile, paths, rank(spans, slow.size(), group.spread));
    }
    group.causes = std::move(causes.causes);
    std::vector<Slowest::Span> listed;
    for (size_t i = 0; i < spans.size() && i < std::max(slow.size(), kListedOfEachGroup); ++i) {
      if (spans[i].folded_count != 0) break;
      listed.push_back({spans[i], 0, i < slow.size() ? causes.main_causes[i] : SIZE_MAX});
    }
    found.emplace_back(std::move(group), std::move(listed));
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const auto& entry) { return entry.first.extra_ns; });
  for (auto& [group, listed] : found) {
    for (Slowest::Span& entry : listed) entry.group_index = slowest.groups.size();
    slowest.spans.insert(slowest.spans.end(), listed.begin(), listed.end());
    slowest.groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(slowest.spans, std::greater(),
                           [](const Slowest::Span& entry) { return entry.span.length_ns(); });
  return slowest;
}

}  // namespace sonde
