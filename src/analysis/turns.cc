#include "analysis/turns.h"

#include <algorithm>
#include <bit>
#include <map>

#include "analysis/cpu_use.h"
#include "analysis/empty_turns.h"
#include "analysis/runtime_code.h"
#include "analysis/saturation.h"
#include "analysis/wakers.h"
#include "base/clock.h"

namespace sonde {
namespace {

// Tells which of a thread's sleeps end a turn.
class TurnEnds {
 public:
  TurnEnds(const Profile& profile, const Thread& thread, const WorkWait& wait, OwnPaths& paths)
      : profile_(profile), thread_(thread), wait_(wait), paths_(paths) {
    for (size_t i = 0; i + 1 < thread.spans.size(); ++i) {
      const StateSpan& span = thread.spans[i];
      if (!is_asleep(span.state) || span.stack_is_estimated || !has_stack(span)) continue;
      ++read_[length_class(i)].all;
      read_[length_class(i)].for_work += is_for_work(span);
    }
  }

  // To take two turns for one would invent a slow one. So in doubt, a turn ends.
  bool ends_turn(size_t index) {
    const StateSpan& span = thread_.spans[index];
    if (!is_asleep(span.state)) return false;
    if (!has_stack(span) || is_for_work(span)) return true;
    if (!span.stack_is_estimated) return false;
    // The shorter a wait, the more seldom it is read, so among short ones the shares say little.
    constexpr int64_t kShortNs = 256 * kNsPerUs;
    const Tally& alike = read_[length_class(index)];
    const bool is_short = thread_.spans[index + 1].start_ns - span.start_ns < kShortNs;
    return alike.for_work * 10 > (is_short ? 0 : alike.all);
  }

 private:
  struct Tally {
    int64_t all = 0;
    int64_t for_work = 0;
  };

  bool has_stack(const StateSpan& span) const {
    return span.stack && profile_.stacks[span.stack].caller;
  }
  bool is_for_work(const StateSpan& span) {
    const bool may_be = span.kind == WaitKind::kIdle || span.kind == WaitKind::kNetwork ||
                        span.kind == WaitKind::kSleep;
    return may_be && wait_.calls.contains(paths_.own_part(span.stack));
  }
  size_t length_class(size_t index) const {
    const StateSpan& span = thread_.spans[index];
    const int64_t mean_ns = (thread_.spans[index + 1].start_ns - span.start_ns) / span.count();
    return std::bit_width(static_cast<uint64_t>(mean_ns / (128 * kNsPerUs)));
  }

  const Profile& profile_;
  const Thread& thread_;
  const WorkWait& wait_;
  OwnPaths& paths_;
  std::array<Tally, 65> read_{};  // by the length's power of two
};

// A thread's time, cut at the sleeps that end turns.
struct Stretches {
  std::vector<Range<int64_t>> whole;
  std::vector<Range<int64_t>> edges;  // from the thread's start, or until its end
  std::vector<WorkSpan> folded;
};

Stretches cut_into_stretches(const Thread& thread, TurnEnds ends) {
  Stretches stretches;
  const std::vector<StateSpan>& spans = thread.spans;
  std::optional<int64_t> start_ns = spans[0].start_ns;
  bool is_first = true;
  const auto cut = [&](int64_t end_ns, std::optional<int64_t> next_start_ns) {
    if (start_ns && end_ns > *start_ns) {
      (is_first ? stretches.edges : stretches.whole).push_back({*start_ns, end_ns});
    }
    is_first = false;
    start_ns = next_start_ns;
  };
  for (size_t i = 0; i + 1 < spans.size();) {
    const size_t first = i;
    WorkSpan slice;
    for (; i + 1 < spans.size() && spans[i].folded_count != 0; ++i) {
      if (ends.ends_turn(i)) {
        slice.folded_count += spans[i].folded_count;
      } else {
        slice.mean_ns += spans[i + 1].start_ns - spans[i].start_ns;
      }
    }
    if (slice.folded_count != 0) {
      slice.time_ns = {spans[first].start_ns, spans[i].start_ns};
      slice.mean_ns /= slice.folded_count;
      stretches.folded.push_back(slice);
      cut(slice.time_ns.begin, slice.time_ns.end);
    }
    if (i != first) continue;
    if (spans[i].state == RunState::kUnknown || spans[i].state == RunState::kEnded) {
      start_ns.reset();
    }
    if (ends.ends_turn(i)) cut(spans[i].start_ns, spans[i + 1].start_ns);
    ++i;
  }
  is_first = true;
  cut(spans.back().start_ns, std::nullopt);
  return stretches;
}

class TurnFinder {
 public:
  TurnFinder(const Profile& profile, OwnPaths& paths)
      : profile_(profile),
        paths_(paths),
        waits_(find_work_waits(profile, paths)),
        relatives_(profile),
        has_runtime_(has_source_frames(profile)) {}

  WorkSpans find() && {
    std::vector<ThreadId> helpers;
    for (const ThreadId id : profile_.threads.ids()) {
      const Thread& thread = profile_.threads[id];
      if (thread.spans.empty() || !(waits_[id].recurs || is_short_lived(thread))) continue;
      if (!waits_[id].path && works_for_runtime(thread)) continue;
      if (!waits_[id].recurs || !add_turns(id)) helpers.push_back(id);
    }
    for (const ThreadId id : helpers) add_only_turn(id);
    return std::move(work_);
  }

 private:
  bool is_short_lived(const Thread& thread) const {
    return thread.lifetime.start_ns != 0 && thread.lifetime.end_ns &&
           (!thread.is_main || is_forked_worker(profile_, profile_.processes[thread.process]));
  }

  // Such as a garbage collector's.
  bool works_for_runtime(const Thread& thread) {
    return has_runtime_ && std::ranges::none_of(thread.samples, [&](const Sample& sample) {
             return bool(paths_.path_of(sample.stack));
           });
  }

  Stretches stretches_of(ThreadId id) {
    const Thread& thread = profile_.threads[id];
    return cut_into_stretches(thread, {profile_, thread, waits_[id], paths_});
  }

  WorkGroupId group_of(PathId path, FunctionId function) {
    WorkGroupId& group = loops_[{path, function}];
    if (!group) group = work_.groups.add({"turn", function});
    return group;
  }

  // False for a thread that ended after so few turns that it may have been started for one.
  bool add_turns(ThreadId id) {
    constexpr size_t kFewestTurnsOfLoop = 5;
    const Thread& thread = profile_.threads[id];
    const WorkWait& wait = waits_[id];
    const Stretches stretches = stretches_of(id);
    if (is_short_lived(thread) &&
        stretches.whole.size() + stretches.folded.size() < kFewestTurnsOfLoop) {
      return false;
    }
    const WorkGroupId group = group_of(wait.path, wait.function);
    if (wait.is_for_clients) served_paths_[&relatives_.of(id)][wait.path] = group;
    std::vector<Range<int64_t>> all = stretches.whole;
    if (wait.reads_unix_socket) remove_empty_turns(all);
    // An edge is the program's own start or end, unless the recording cut it off.
    for (const Range<int64_t>& edge : stretches.edges) {
      if (edge.begin == thread.spans[0].start_ns ? thread.lifetime.start_ns == 0 && is_attached()
                                                 : !thread.lifetime.end_ns) {
        all.push_back(edge);
      }
    }
    const Saturation saturation(profile_, thread, wait, paths_);
    const std::vector<bool> is_saturated = saturation.find_saturated(all);
    for (size_t i = 0; i < all.size(); ++i) {
      if (!is_saturated[i]) {
        work_.spans.push_back({all[i], id, group});
        continue;
      }
      work_.groups[group].saturated_ns += all[i].end - all[i].begin;
      for (const Range<int64_t>& turn : saturation.long_turns_in(all[i])) {
        work_.spans.push_back({turn, id, group});
      }
    }
    for (WorkSpan slice : stretches.folded) {
      slice.thread = id;
      slice.group = group;
      work_.spans.push_back(slice);
    }
    return true;
  }

  bool is_attached() const {
    return profile_.recording.runs.empty() && profile_.recording.command.empty() &&
           !profile_.recording.is_imported;
  }

  // A server may start a thread or a process for a request, which then finds that waiting. Its turn
  // is compared with those of the loop whose code it runs, or else with those of its like.
  void add_only_turn(ThreadId id) {
    const auto served = served_paths_.find(&relatives_.of(id));
    if (served == served_paths_.end()) return;
    Stretches stretches = stretches_of(id);
    std::vector<Range<int64_t>>& all = stretches.whole;
    all.insert(all.end(), stretches.edges.begin(), stretches.edges.end());
    if (all.empty()) return;
    const Range<int64_t> turn = std::ranges::max(all, {}, &Range<int64_t>::size);

    const Thread& thread = profile_.threads[id];
    HashSet<PathId> own_paths;
    for (const Sample& sample : thread.samples) own_paths.insert(paths_.path_of(sample.stack));
    for (const StateSpan& span : thread.spans) own_paths.insert(paths_.path_of(span.stack));
    std::multimap<uint32_t, WorkGroupId, std::greater<>> by_shared_depth{{1, {}}};
    for (const auto& [loop, group] : served->second) {
      uint32_t depth = 0;
      for (const PathId own : own_paths) {
        depth = std::max(depth, paths_.depth_of(paths_.shared(own, loop)));
      }
      // A fork has the stack of the loop that made it, and is no turn of that.
      const bool is_inherited = thread.is_main && depth + 1 >= paths_.depth_of(loop);
      by_shared_depth.emplace(depth, is_inherited ? WorkGroupId() : group);
    }
    const auto& [depth, group] = *by_shared_depth.begin();
    const bool is_clear = group && by_shared_depth.count(depth) == 1;
    work_.spans.push_back({turn, id, is_clear ? group : group_of({}, {})});
  }

  const Profile& profile_;
  OwnPaths& paths_;
  const Table<ThreadId, WorkWait> waits_;
  const Relatives relatives_;
  const bool has_runtime_;
  WorkSpans work_{.are_turns = true};
  std::map<std::pair<PathId, FunctionId>, WorkGroupId> loops_;
  // For each family of threads, the paths at which some wait for clients.
  HashMap<const std::vector<ThreadId>*, std::map<PathId, WorkGroupId>> served_paths_;
};

}  // namespace

WorkSpans find_turns(const Profile& profile, OwnPaths& paths) {
  return TurnFinder(profile, paths).find();
}

}  // namespace sonde
