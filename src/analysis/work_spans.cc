#include "analysis/work_spans.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "analysis/cpu_use.h"
#include "analysis/turns.h"
#include "analysis/wakers.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

// To read the clock at both ends of a span, a thread has to be on a CPU then.
bool may_have_timed(const Thread& thread, Range<int64_t> time_ns) {
  const auto is_running_at = [&](int64_t at_ns) {
    const size_t index = span_before(thread, at_ns);
    return index < thread.spans.size() && (thread.spans[index].state == RunState::kRunning ||
                                           thread.spans[index].folded_count != 0);
  };
  return is_running_at(time_ns.begin) && is_running_at(time_ns.end);
}

// A marker is on the thread that mapped its file, which all threads of a process may write to.
ThreadId find_writer(const Profile& profile, const Relatives& relatives, ThreadId owner,
                     Range<int64_t> time_ns) {
  if (!has_exact_runs(profile) || may_have_timed(profile.threads[owner], time_ns) ||
      relatives.of(owner).size() > kMostThreadsToInferAmong) {
    return owner;
  }
  // Of several, it is the one that woke for it: a thread that computes on is on a CPU at any time.
  std::pair<int64_t, ThreadId> latest_start{-1, owner};
  for (const ThreadId id : relatives.of(owner)) {
    const Thread& thread = profile.threads[id];
    if (!may_have_timed(thread, time_ns)) continue;
    latest_start =
        std::max(latest_start, {thread.spans[span_before(thread, time_ns.begin)].start_ns, id});
  }
  return latest_start.second;
}

// sonde's own markers are instants, or have a text.
WorkSpans find_marked_spans(const Profile& profile) {
  WorkSpans work;
  HashMap<StringId, WorkGroupId> groups;
  const Relatives relatives(profile);
  for (const ThreadId id : profile.threads.ids()) {
    if (profile.threads[id].is_cpu_track) continue;
    for (const auto& [name, text, start_ns, end_ns] : profile.threads[id].markers) {
      // A marker file may be older than the recording, or go on after it. A span that began before
      // it counts, or those that cross the start of a window would be in none.
      if (text || !end_ns || *end_ns < std::max<int64_t>(start_ns, 0) ||
          *end_ns > profile.recording.duration_ns) {
        continue;
      }
      WorkGroupId& group = groups[name];
      if (!group) group = work.groups.add({std::string(profile.strings[name])});
      const Range<int64_t> time_ns{start_ns, *end_ns};
      work.spans.push_back({time_ns, find_writer(profile, relatives, id, time_ns), group});
    }
  }
  return work;
}

[[noreturn]] void fail_unknown_span(const std::string& name, const WorkSpans& work) {
  constexpr size_t kMostListed = 8;
  std::set<std::string> known;
  for (const WorkGroup& group : work.groups) {
    if (known.size() < kMostListed) known.insert(printable(group.name));
  }
  fail("no span matches \"{}\"; the profile has {}", name,
       known.empty() ? "neither markers nor turns" : absl::StrJoin(known, ", "));
}

}  // namespace

WorkSpans find_work_spans(const Profile& profile, OwnPaths& paths, SpanSource source) {
  if (source == SpanSource::kTurns) return find_turns(profile, paths);
  WorkSpans marked = find_marked_spans(profile);
  if (marked.spans.empty() && source != SpanSource::kMarkers) return find_turns(profile, paths);
  return marked;
}

void keep_matching_spans(const SpanFilter& filter, WorkSpans& work) {
  std::vector<bool> is_wanted(work.groups.size(), filter.names.empty());
  for (const std::string& name : filter.names) {
    const bool is_whole = std::ranges::count(work.groups, name, &WorkGroup::name) != 0;
    bool has_match = false;
    for (const WorkGroupId id : work.groups.ids()) {
      const std::string& known = work.groups[id].name;
      if (is_whole ? known == name : contains(known, name)) {
        has_match = is_wanted[id.index()] = true;
      }
    }
    if (!has_match) fail_unknown_span(name, work);
  }
  std::erase_if(work.spans, [&](const WorkSpan& span) {
    return !is_wanted[span.group.index()] ||
           span.length_ns() <= filter.longer_than_ns.value_or(-1) ||
           span.length_ns() >= filter.shorter_than_ns.value_or(INT64_MAX);
  });
}

}  // namespace sonde
