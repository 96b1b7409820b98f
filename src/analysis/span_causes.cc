#include "analysis/span_causes.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/cpu_use.h"
#include "analysis/rows.h"
#include "analysis/selection.h"
#include "analysis/wait_names.h"

namespace sonde {
namespace {

using CauseKind = SpanCause::Kind;

// What a thread did, before it is known which function to name.
struct SpanActivity {
  CauseKind kind = CauseKind::kCpu;
  WaitKind wait = WaitKind::kOther;
  StackId stack;
  const WaitTarget* target = nullptr;
  size_t state_index = 0;  // of a wait, in its thread
};

// Calls `visit(activity, duration_ns)`. The durations add up to its length in the profile.
template <class Visit>
void for_each_activity_of(const Profile& profile, const WorkSpan& span, Visit visit) {
  const Thread& thread = profile.threads[span.thread];
  int64_t rest_ns = span.length_ns() + std::min<int64_t>(span.time_ns.begin, 0);
  for_each_span_in(thread, span.time_ns, [&](const StateSpan& state, Range<int64_t> part) {
    if (!is_waiting(state.state) || part.end == part.begin) return;
    const bool is_for_cpu = state.kind == WaitKind::kCpu;
    rest_ns -= part.end - part.begin;
    visit(SpanActivity{CauseKind::kWait, state.kind, is_for_cpu ? StackId() : state.stack,
                       thread.target_of(state), static_cast<size_t>(&state - thread.spans.data())},
          part.end - part.begin);
  });
  const Samples& samples = thread.samples;
  for (size_t i = samples.count_before(span.time_ns.begin);
       i < samples.size() && samples.time_ns_at(i) < span.time_ns.end; ++i) {
    const Sample sample = samples[i];
    if (!profile.events[sample.event].measures_cpu()) continue;
    rest_ns -= sample.cpu_ns;
    visit(SpanActivity{.stack = sample.stack}, int64_t{sample.cpu_ns});
  }
  // A sample stands for more than a short span lasts, so this may be negative. Over many spans that
  // evens out.
  visit(SpanActivity{CauseKind::kUnsampled}, rest_ns);
}

// The named functions of libraries at the inner end of a stack, outermost first, and each once.
std::vector<FunctionId> library_calls(const Profile& profile, OwnPaths& paths, StackId stack) {
  std::vector<FunctionId> calls;
  const StackId own_part = paths.own_part(stack);
  for (; stack != own_part; stack = profile.stacks[stack].caller) {
    const FunctionId function = profile.frame_of(stack).function;
    if (profile.functions[function].is_named && std::ranges::count(calls, function) == 0) {
      calls.push_back(function);
    }
  }
  std::ranges::reverse(calls);
  return calls;
}

// Time by path and by function of a library, each with the time of what it calls.
class PathTimes {
 public:
  void add(StackId stack, int64_t duration_ns) {
    stack_ns_[stack] += duration_ns;
    total_ns_ += duration_ns;
  }
  void add_up(const Profile& profile, OwnPaths& paths) {
    for (const auto& [stack, duration_ns] : stack_ns_) {
      for (PathId outer = paths.path_of(stack); outer; outer = paths[outer].caller) {
        under_ns_[outer] += duration_ns;
      }
      for (const FunctionId function : library_calls(profile, paths, stack)) {
        library_ns_[function] += duration_ns;
      }
    }
  }
  double under_ns(FunctionId library_function) const {
    const auto found = library_ns_.find(library_function);
    return found == library_ns_.end() ? 0 : static_cast<double>(found->second);
  }
  double under_ns(PathId path) const {
    const auto found = under_ns_.find(path);
    return found == under_ns_.end() ? 0 : static_cast<double>(found->second);
  }
  double share_of(auto place) const {
    return under_ns(place) / static_cast<double>(std::max<int64_t>(total_ns_, 1));
  }

 private:
  HashMap<StackId, int64_t> stack_ns_;
  HashMap<FunctionId, int64_t> library_ns_;
  HashMap<PathId, int64_t> under_ns_;
  int64_t total_ns_ = 0;
};

class CauseFinder {
 public:
  CauseFinder(const Profile& profile, OwnPaths& paths) : profile_(profile), paths_(paths) {}

  SpanCauses find(const RankedSpans& spans) {
    const auto& [slow, between, usual] = spans;
    weigh_paths(spans);
    std::vector<std::optional<Key>> main_keys;
    for (const WorkSpan& span : slow) main_keys.push_back(add_slow(span));
    subtract_usual(usual, slow.size());
    std::vector<std::pair<Key, Entry>> sorted(entries_.begin(), entries_.end());
    std::ranges::stable_sort(sorted, std::greater(),
                             [](const auto& entry) { return entry.second.extra_ns; });
    SpanCauses result;
    std::map<Key, size_t> indexes;
    for (const auto& [key, entry] : sorted) {
      if (entry.extra_ns < 1) break;
      indexes[key] = result.causes.size();
      result.causes.push_back(describe(key, entry, result.causes.size()));
    }
    for (const std::optional<Key>& key : main_keys) {
      const auto found = key ? indexes.find(*key) : indexes.end();
      result.main_causes.push_back(found == indexes.end() ? SIZE_MAX : found->second);
      if (found != indexes.end()) ++result.causes[found->second].span_count;
    }
    return result;
  }

 private:
  struct Key {
    CauseKind kind;
    WaitKind wait;
    FunctionId function;
    FunctionId context;
    std::string_view target;

    auto operator<=>(const Key&) const = default;
  };
  struct Naming {
    FunctionId function;
    FunctionId context;
    std::vector<FunctionId> callees;
  };
  struct Entry {
    Amount slow;  // time, and the number of samples or waits
    Amount usual;
    int64_t extra_ns = 0;
    std::vector<WaitIndex> lock_waits;
  };

  // The usual side has all else that the threads computed, since not every turn is known.
  void weigh_paths(const RankedSpans& spans) {
    const auto& [slow, between, usual] = spans;
    std::map<ThreadId, std::vector<Range<int64_t>>> slow_times;
    for (const WorkSpan& span : usual) slow_times.try_emplace(span.thread);
    for (const WorkSpan& span : between) slow_times[span.thread].push_back(span.time_ns);
    for (const WorkSpan& span : slow) {
      slow_times[span.thread].push_back(span.time_ns);
      for_each_activity_of(profile_, span, [&](const SpanActivity& activity, int64_t duration_ns) {
        if (activity.stack) slow_.add(activity.stack, duration_ns);
      });
    }
    for (auto& [id, times] : slow_times) {
      const std::vector<Range<int64_t>> ranges = join_overlapping(std::move(times));
      auto next = ranges.begin();
      for (const Sample& sample : profile_.threads[id].samples) {
        // When polling, the ends of a turn are known only to about the length of a sample.
        const int64_t margin_ns = profile_.coverage.rough_switches ? sample.cpu_ns : 0;
        while (next != ranges.end() && next->end + margin_ns <= sample.time_ns) ++next;
        if (sample.cpu_ns != 0 &&
            (next == ranges.end() || sample.time_ns < next->begin - margin_ns)) {
          usual_.add(sample.stack, sample.cpu_ns);
        }
      }
    }
    slow_.add_up(profile_, paths_);
    usual_.add_up(profile_, paths_);
  }

  // Where a chain of calls, outermost first, leaves those of usual spans, and on from there as far
  // as the time of the slow ones stays together: samples cannot show that usual spans pass through
  // a function in which they take no time. Empty if it does not leave them.
  template <class Place>
  Range<size_t> find_unusual(const std::vector<Place>& chain) const {
    auto at = std::ranges::find_if(chain, [&](Place place) {
      return usual_.under_ns(place) * 4 <= slow_.under_ns(place) &&
             usual_.share_of(place) * 10 <= slow_.share_of(place);
    });
    if (at == chain.end()) return {};
    auto last = at;
    while (last + 1 != chain.end() && slow_.under_ns(last[1]) >= 0.9 * slow_.under_ns(*at)) ++last;
    // A dispatcher that costs usual spans little seems unusual too.
    while (usual_.under_ns(*at) > 1.25 * usual_.under_ns(*last)) ++at;
    return {static_cast<size_t>(at - chain.begin()), static_cast<size_t>(last + 1 - chain.begin())};
  }

  std::vector<FunctionId> unusual_calls(PathId path) const {
    const std::vector<PathId> chain = paths_.chain_of(path);
    const Range<size_t> unusual = find_unusual(chain);
    if (unusual.size() == 0) return {};
    std::vector<FunctionId> calls;
    for (size_t i = unusual.begin; i < chain.size() && (i < unusual.end || calls.empty()); ++i) {
      const OwnPath& called = paths_[chain[i]];
      if (profile_.functions[called.function].is_named && (calls.empty() || !called.is_inlined)) {
        calls.push_back(called.function);
      }
    }
    return calls.empty() ? std::vector{paths_[chain[unusual.begin]].function} : calls;
  }

  // A program's own locks are several calls deep. The outermost of those says which lock it is.
  // With a lock of a library, those calls lead straight to it.
  FunctionId locking_function(const SpanActivity& wait) const {
    constexpr size_t kMostWrappers = 8;
    FunctionId found;
    const std::vector<FunctionId> functions = paths_.finder().own_functions(wait.stack);
    for (const FunctionId function : first_rows(functions, kMostWrappers)) {
      if (takes_lock_by_name(profile_.name_of(function))) {
        found = function;
      } else if (found || (wait.target && wait.target->name.starts_with(kLockTargetPrefix))) {
        break;
      }
    }
    return found;
  }

  Naming name(const SpanActivity& activity) const {
    if (!activity.stack) return {};
    if (const FunctionId locker =
            activity.wait == WaitKind::kLock ? locking_function(activity) : FunctionId()) {
      return {locker};
    }
    const PathId path = paths_.path_of(activity.stack);
    const std::vector<FunctionId> calls = unusual_calls(path);
    if (activity.kind == CauseKind::kCpu && !calls.empty()) {
      return {calls.front(), {}, {calls.begin() + 1, calls.end()}};
    }
    const FunctionId own = paths_.named_function(path);
    const FunctionId function = own ? own : paths_.finder().find(activity.stack).main_function();
    if (activity.kind == CauseKind::kCpu) {
      // The program may do the same each time, and a container of a library grow now and then.
      const std::vector<FunctionId> called = library_calls(profile_, paths_, activity.stack);
      const Range<size_t> unusual = find_unusual(called);
      if (unusual.size() != 0 && called[unusual.begin] != function) {
        return {called[unusual.begin], own};
      }
    }
    return {function, calls.empty() || calls.front() == function ? FunctionId() : calls.front()};
  }

  Key key_of(const SpanActivity& activity) {
    const auto [known, is_new] = names_.try_emplace(activity.stack);
    if (is_new) known->second = name(activity);
    const Naming& naming = known->second;
    if (!naming.callees.empty()) callees_.try_emplace(naming.function, naming.callees);
    return {activity.kind, activity.wait, naming.function, naming.context,
            activity.target ? std::string_view(activity.target->name) : ""};
  }

  // Returns its main cause.
  std::optional<Key> add_slow(const WorkSpan& span) {
    std::map<Key, int64_t> own;
    int64_t sampled_ns = 0;
    int64_t unsampled_ns = 0;
    for_each_activity_of(profile_, span, [&](const SpanActivity& activity, int64_t duration_ns) {
      if (activity.kind == CauseKind::kCpu) sampled_ns += duration_ns;
      if (activity.kind == CauseKind::kUnsampled) unsampled_ns = duration_ns;
      const Key key = key_of(activity);
      own[key] += std::max<int64_t>(duration_ns, 0);
      Entry& entry = entries_[key];
      ++entry.slow.samples;
      if (key.wait != WaitKind::kLock) return;
      entry.lock_waits.push_back({span.thread, activity.state_index});
    });
    // The samples may stand for more time than it ran, or for less.
    const double run_share = static_cast<double>(std::max<int64_t>(sampled_ns + unsampled_ns, 0)) /
                             static_cast<double>(std::max<int64_t>(sampled_ns, 1));
    for (auto& [key, own_ns] : own) {
      const double share = key.kind == CauseKind::kCpu ? run_share : 1;
      const auto scaled = [ns = static_cast<double>(own_ns)](double by) {
        return std::llround(ns * by);
      };
      entries_[key].slow.weight += scaled(std::min(share, 1.0));
      // A wait is its cause only if that is longer than the work, sampled or not.
      own_ns = scaled(unsampled_ns <= sampled_ns ? share : 1);
    }
    return heaviest_above(own, span.length_ns() / 4);
  }

  // Spans of some thousands say as much as millions do.
  void subtract_usual(std::span<const WorkSpan> usual, size_t slow_count) {
    constexpr size_t kMostUsual = 50'000;
    double count = 0;
    for (size_t i = 0; i < usual.size(); i += usual.size() / kMostUsual + 1) {
      if (usual[i].folded_count != 0) continue;
      ++count;
      for_each_activity_of(profile_, usual[i], [&](const SpanActivity& activity, int64_t ns) {
        const auto entry = entries_.find(key_of(activity));
        if (entry != entries_.end()) entry->second.usual += {ns, 1};
      });
    }
    for (auto& [key, entry] : entries_) {
      const auto usual_ns = static_cast<double>(std::max<int64_t>(entry.usual.weight, 0));
      entry.extra_ns = entry.slow.weight - std::llround(usual_ns * static_cast<double>(slow_count) /
                                                        std::max(count, 1.0));
    }
  }

  static bool is_more_of_the_same(const Key& key, const Entry& entry) {
    const auto& [slow, usual] = std::tie(entry.slow, entry.usual);
    return usual.weight * 4 > slow.weight &&
           (key.kind == CauseKind::kCpu ||
            slow.weight / slow.samples < 5 * (usual.weight / usual.samples));
  }

  SpanCause describe(const Key& key, const Entry& entry, size_t rank) const {
    constexpr size_t kMostBlamed = 5;
    SpanCause cause{key.kind,      key.wait, key.function, key.context, std::string(key.target),
                    entry.extra_ns};
    if (key.kind == CauseKind::kCpu && callees_.contains(key.function)) {
      cause.callees = callees_.at(key.function);
    }
    cause.is_more_of_the_same = is_more_of_the_same(key, entry);
    if (!entry.lock_waits.empty() && rank < kMostBlamed) {
      cause.holders = blame_lock_waits(profile_, entry.lock_waits);
    }
    return cause;
  }

  const Profile& profile_;
  OwnPaths& paths_;
  PathTimes slow_;
  PathTimes usual_;
  HashMap<StackId, Naming> names_;
  HashMap<FunctionId, std::vector<FunctionId>> callees_;
  std::map<Key, Entry> entries_;
};

}  // namespace

SpanCauses find_span_causes(const Profile& profile, OwnPaths& paths, const RankedSpans& spans) {
  return CauseFinder(profile, paths).find(spans);
}

}  // namespace sonde
