#include "passes/time_cut.h"

#include <fmt/format.h>

#include "analysis/cpu_use.h"
#include "base/clock.h"
#include "base/error.h"
#include "model/thread_removal.h"

namespace sonde {
namespace {

using TimeRanges = std::vector<Range<int64_t>>;  // in order, and apart

bool is_within(const TimeRanges& ranges, int64_t time_ns) {
  const auto found = std::ranges::upper_bound(ranges, time_ns, {}, &Range<int64_t>::end);
  return found != ranges.end() && found->contains(time_ns);
}

std::vector<StateSpan> spans_within(const Thread& thread, const TimeRanges& ranges) {
  std::vector<StateSpan> kept;
  for (const Range<int64_t>& range : ranges) {
    std::optional<int64_t> end_ns;
    for_each_span_in(thread, range, [&](const StateSpan& span, Range<int64_t> part) {
      if (part.end <= part.begin) return;
      StateSpan& cut = kept.emplace_back(span);
      cut.start_ns = part.begin;
      if (span.folded_count != 0) {
        cut.folded_count =
            span.count_in(part.end - part.begin, (&span)[1].start_ns - span.start_ns);
      }
      end_ns = part.end;
    });
    if (end_ns) kept.push_back({.start_ns = *end_ns, .state = RunState::kUnknown});
  }
  if (!kept.empty()) kept.back().state = RunState::kEnded;
  return kept;
}

void cut_thread(Thread& thread, const TimeRanges& ranges) {
  for (const Sample& sample : std::exchange(thread.samples, {})) {
    if (is_within(ranges, sample.time_ns)) thread.samples.push_back(sample);
  }
  thread.spans = spans_within(thread, ranges);
  std::erase_if(thread.growth, [&](const auto& row) { return !is_within(ranges, row.time_ns); });
  std::erase_if(thread.markers, [&](const Marker& marker) {
    return !is_within(ranges, marker.start_ns) ||
           !is_within(ranges, std::max(marker.start_ns, marker.end_ns.value_or(0) - 1));
  });
  thread.faults = {};
}

// The sums of the whole run say nothing of a part.
void cut_threads(Profile& profile, const Table<ThreadId, TimeRanges>& ranges) {
  TimeRanges all;
  for (const ThreadId id : profile.threads.ids()) {
    cut_thread(profile.threads[id], ranges[id]);
    all.insert(all.end(), ranges[id].begin(), ranges[id].end());
  }
  Recording& recording = profile.recording;
  int64_t kept_ns = 0;
  for (const Range<int64_t>& range : join_overlapping(std::move(all))) {
    kept_ns += range.end - range.begin;
  }
  recording.kept_ns = std::min(kept_ns, recording.wall_ns());
  recording.outcome.reset();
  recording.runs.clear();
  recording.completed_stacks = 0;
  profile.coverage.faults = profile.coverage.major_faults = false;
  for (Process& process : profile.processes) process.peak_resident_bytes.reset();
}

}  // namespace

void cut_to_spans(Profile& profile, const SpanFilter& filter) {
  if (filter.is_empty()) return;
  if (profile.heap) fail("a heap profile has no spans: it holds only sums for each stack");
  OwnPaths paths(profile);
  WorkSpans work = find_work_spans(profile, paths);
  if (work.spans.empty()) {
    fail("the profile has no spans to choose from: neither markers nor turns");
  }
  keep_matching_spans(filter, work);
  Table<ThreadId, TimeRanges> ranges(profile.threads.size());
  int64_t count = 0;
  for (const WorkSpan& span : work.spans) {
    ranges[span.thread].push_back(span.time_ns);
    count += span.count();
  }
  for (TimeRanges& own : ranges) own = join_overlapping(std::move(own));
  cut_threads(profile, ranges);
  profile.diagnostics.note(fmt::format("Only what happened in {} matching {}{}.", count,
                                       work.are_turns ? "turn" : "span", count == 1 ? "" : "s"));
}

void cut_to_filter(Profile& profile, const Filter& filter) {
  if (filter.is_empty()) return;
  std::vector<bool> is_chosen(profile.threads.size());
  for (const ThreadId id : choose_threads(profile, filter)) is_chosen[id.index()] = true;
  const Thread* first = &*profile.threads.begin();
  remove_threads(profile, [&](const Thread& thread) { return !is_chosen[&thread - first]; });
  profile.recording.outcome.reset();
  if (!filter.has_time_range()) return;
  const Range<int64_t> range_ns{filter.from_ns.value_or(0),
                                std::min(filter.window_ns().end, profile.recording.duration_ns)};
  Table<ThreadId, TimeRanges> ranges(profile.threads.size());
  for (TimeRanges& own : ranges) own = {range_ns};
  cut_threads(profile, ranges);
  remove_threads(
      profile, [](const Thread& thread) { return thread.samples.empty() && thread.spans.empty(); });
  profile.diagnostics.note(fmt::format("Only what happened from {:.3f} to {:.3f} s.",
                                       static_cast<double>(range_ns.begin) / kNsPerSecond,
                                       static_cast<double>(range_ns.end) / kNsPerSecond));
}

}  // namespace sonde
