#include "passes/stalls.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analysis/call_sites.h"
#include "analysis/cpu_use.h"
#include "analysis/runtime_code.h"
#include "analysis/wait_names.h"
#include "analysis/wakers.h"

namespace sonde {
namespace {

// One or two waits may only be for the program to start or to end.
constexpr int64_t kFewestWaitsOfPattern = 3;
constexpr size_t kMostWaitsToWeigh = 200;

// What one thread did at one stack.
struct Activity {
  std::optional<WaitKind> wait;  // none for CPU time
  int64_t total_ns = 0;
  int64_t count = 0;
  int64_t crowded_count = 0;
  Range<int64_t> period_ns{INT64_MAX, 0};
  std::vector<size_t> spans;  // unfolded only
};
using Activities = std::map<std::pair<StackId, bool>, Activity>;  // and whether it is a wait

bool may_be_for_work(WaitKind kind) {
  return kind == WaitKind::kIdle || kind == WaitKind::kCrowded || kind == WaitKind::kPoll;
}

Activities activities_of(const Thread& thread) {
  Activities activities;
  const auto add = [&](StackId stack, bool is_wait, Range<int64_t> time_ns,
                       int64_t count) -> Activity& {
    Activity& activity = activities[{stack, is_wait}];
    activity.total_ns += time_ns.end - time_ns.begin;
    activity.count += count;
    activity.period_ns = {std::min(activity.period_ns.begin, time_ns.begin), time_ns.end};
    return activity;
  };
  for (size_t i = 0; i + 1 < thread.spans.size(); ++i) {
    const StateSpan& span = thread.spans[i];
    if (!is_asleep(span.state) || !span.stack) continue;
    Activity& activity =
        add(span.stack, true, {span.start_ns, thread.spans[i + 1].start_ns}, span.count());
    if (!activity.wait || span.kind != WaitKind::kOther) activity.wait = span.kind;
    activity.crowded_count += span.kind == WaitKind::kCrowded;
    if (span.folded_count == 0) activity.spans.push_back(i);
  }
  for (const Sample& sample : thread.samples) {
    if (sample.stack) add(sample.stack, false, {sample.time_ns - sample.cpu_ns, sample.time_ns}, 1);
  }
  return activities;
}

// The total time of an activity's waits, and the part for which `holds(span_index)`.
struct WaitShare {
  int64_t total_ns = 0;
  int64_t part_ns = 0;
};

// Looks at no more than kMostWaitsToWeigh, spread evenly.
template <class Holds>
WaitShare weigh_waits(const Thread& thread, const Activity& wait, Holds holds) {
  WaitShare share;
  for (size_t i = 0; i < wait.spans.size(); i += wait.spans.size() / kMostWaitsToWeigh + 1) {
    const size_t index = wait.spans[i];
    const int64_t length_ns = thread.spans[index + 1].start_ns - thread.spans[index].start_ns;
    share.total_ns += length_ns;
    if (holds(index)) share.part_ns += length_ns;
  }
  return share;
}

class StallFinder {
 public:
  explicit StallFinder(const Profile& profile)
      : profile_(profile),
        finder_(profile),
        relatives_(profile),
        has_runtime_(has_source_frames(profile)) {
    for (const ThreadId id : profile.threads.ids()) {
      for (const StateSpan& span : profile.threads[id].spans) {
        if (span.stack && may_be_for_work(span.kind)) waiters_[place_of(span.stack)].insert(id);
      }
    }
  }

  // The new kind for each stack at which the thread stalls.
  std::map<StackId, WaitKind> stalls_of(ThreadId id) {
    constexpr size_t kMostPlaces = 32;
    const Thread& thread = profile_.threads[id];
    const bool leads = leads_its_program(profile_, thread);
    if (std::ranges::none_of(thread.spans, may_be_for_work, &StateSpan::kind)) return {};
    const Activities activities = activities_of(thread);
    std::vector<std::pair<StackId, const Activity*>> waits;
    for (const auto& [key, activity] : activities) {
      if (activity.wait && may_be_for_work(*activity.wait)) {
        waits.emplace_back(key.first, &activity);
      }
    }
    std::ranges::stable_sort(waits, std::greater(),
                             [](auto& wait) { return wait.second->total_ns; });
    waits.resize(std::min(waits.size(), kMostPlaces));
    std::map<StackId, WaitKind> stalls;
    for (const auto& [stack, wait] : waits) {
      if (wait->wait != WaitKind::kPoll) {
        if (is_stall_on_futex(id, stack, *wait, activities)) stalls[stack] = WaitKind::kLock;
        continue;
      }
      const Purpose purpose = purpose_by_names(profile_, own_functions(stack));
      if (purpose == Purpose::kGettingLock) {
        stalls[stack] = WaitKind::kLock;
      } else if (!leads && purpose != Purpose::kGettingWork &&
                 lies_inside_work(stack, *wait, activities)) {
        stalls[stack] = WaitKind::kNetwork;
      }
    }
    return stalls;
  }

 private:
  const std::vector<FunctionId>& own_functions(StackId stack) {
    const auto [known, is_new] = own_functions_.try_emplace(stack);
    if (is_new) known->second = finder_.own_functions(stack);
    return known->second;
  }

  FunctionId place_of(StackId stack) {
    const auto [known, is_new] = places_.try_emplace(stack);
    if (is_new) known->second = finder_.find(stack).main_function();
    return known->second;
  }

  // Such a thread waits for the runtime to give it work.
  bool is_runtimes_own(StackId stack) {
    for (StackId at = stack; at; at = profile_.stacks[at].caller) {
      if (is_source_frame(profile_, profile_.frame_of(at))) return false;
    }
    return own_functions(stack).empty();
  }

  bool is_stall_on_futex(ThreadId id, StackId stack, const Activity& wait, const Activities& all) {
    const Primitive primitive = primitive_of(profile_, stack);
    if (primitive == Primitive::kGil) return true;
    if (has_runtime_ && is_runtimes_own(stack)) return false;
    if (primitive == Primitive::kSafepoint) return has_runtime_;
    if (primitive == Primitive::kOpenMp) return is_during_parallel_region(id, wait);
    // Each waiter of Python's queues and events has a lock of its own. And the interpreter's stack
    // says nothing of where the program is.
    if (primitive == Primitive::kPythonLock) {
      // From Python 3.13 on, the waiters of one lock each sleep on a word of their own.
      const bool is_shared = is_own_python_lock(profile_, stack) &&
                             waiters_[place_of(stack)].size() > 1 &&
                             wait.count >= kFewestWaitsOfPattern;
      return is_shared || wait.crowded_count != 0 || is_woken_by_peers(id, stack, wait);
    }
    if (primitive == Primitive::kBarrier) return wait.count >= kFewestWaitsOfPattern;
    const Purpose purpose = purpose_by_names(profile_, own_functions(stack));
    if (purpose != Purpose::kUnknown) {
      return purpose != Purpose::kGettingWork && has_ended(id, wait);
    }
    return (primitive != Primitive::kJavaPark && lies_inside_work(stack, wait, all)) ||
           is_woken_by_peers(id, stack, wait);
  }

  // A single wait that lasts until the thread or the recording ends has delayed no work.
  bool has_ended(ThreadId id, const Activity& wait) const {
    const std::vector<StateSpan>& spans = profile_.threads[id].spans;
    return wait.count > 1 || spans.back().start_ns - wait.period_ns.end > kNsPerMs;
  }

  // A thread waits for work in its outermost loop. So `wait` is inside the work if the thread keeps
  // returning to another wait further out, or does its work under the callers of `wait`.
  bool lies_inside_work(StackId stack, const Activity& wait, const Activities& all) {
    if (wait.count < kFewestWaitsOfPattern) return false;
    const std::vector<FunctionId>& path = own_functions(stack);
    std::vector<int64_t> work_ns(path.size() + 1);  // by how many of our callers it shares
    size_t outermost_wait = path.size();
    for (const auto& [key, other] : all) {
      if (&other == &wait) continue;
      const std::vector<FunctionId>& other_path = own_functions(key.first);
      const size_t shared =
          std::mismatch(path.rbegin(), path.rend(), other_path.rbegin(), other_path.rend()).first -
          path.rbegin();
      const bool is_for_work = other.wait && may_be_for_work(*other.wait);
      // What the waiting function itself computes, or locks, is only how it waits.
      const bool is_part_of_wait =
          other_path == path && (!other.wait || other.wait == WaitKind::kLock);
      if (!is_for_work && !is_part_of_wait) work_ns[shared] += other.total_ns;

      const bool recurs = other.count >= kFewestWaitsOfPattern &&
                          other.period_ns.begin < wait.period_ns.end &&
                          other.period_ns.end > wait.period_ns.begin;
      const bool may_be_pause =
          is_for_work || other.wait == WaitKind::kSleep || other.wait == WaitKind::kNetwork;
      if (!recurs || !may_be_pause || shared == 0 || shared == path.size()) continue;
      // A job may sleep or read too, but mostly in a function of its own.
      const size_t margin = is_for_work || other_path.size() == shared ? 1 : 2;
      if (other_path.size() + margin <= path.size()) return true;
      outermost_wait = std::min(outermost_wait, shared);
    }
    const int64_t inner_ns =
        std::accumulate(work_ns.begin() + outermost_wait + 1, work_ns.end(), int64_t{0});
    return inner_ns > 0 && inner_ns * 20 >= wait.total_ns;
  }

  // Work comes from another kind of thread, but a resource from a peer that waits for it too.
  bool is_woken_by_peers(ThreadId id, StackId stack, const Activity& wait) {
    const Thread& thread = profile_.threads[id];
    const std::set<ThreadId>& peers = waiters_[place_of(stack)];
    if (wait.count < 2 || wait.spans.empty() || peers.size() < 2 || !has_exact_runs(profile_) ||
        relatives_.of(id).size() > kMostThreadsToInferAmong) {
      return false;
    }
    const auto [total_ns, by_peers_ns] = weigh_waits(thread, wait, [&](size_t index) {
      const ThreadId waker = thread.spans[index].waker;
      return waker ? peers.contains(waker) : only_peers_ran_before(id, index, peers);
    });
    return by_peers_ns * 5 >= total_ns * 3;
  }

  // Whether the run that follows the wait is more than a look at an empty queue after a time-out.
  static bool leads_somewhere(const Thread& thread, size_t wait_index) {
    constexpr int64_t kShortestWorkNs = 200 * kNsPerUs;
    const std::vector<StateSpan>& spans = thread.spans;
    int64_t run_ns = 0;
    for (size_t i = wait_index + 1; i + 1 < spans.size() && run_ns < kShortestWorkNs; ++i) {
      if (is_asleep(spans[i].state)) return spans[i].stack != spans[wait_index].stack;
      if (spans[i].state == RunState::kRunning) run_ns += spans[i + 1].start_ns - spans[i].start_ns;
    }
    return true;
  }

  bool only_peers_ran_before(ThreadId id, size_t index, const std::set<ThreadId>& peers) const {
    // On a busy machine, a woken thread runs this much later.
    constexpr int64_t kLongestQueueingNs = 4 * kNsPerMs;
    const Thread& thread = profile_.threads[id];
    const int64_t woken_ns = thread.spans[index + 1].start_ns;
    bool has_peer_run = false;
    for (const ThreadId other_id : relatives_.of(id)) {
      const Thread& other = profile_.threads[other_id];
      if (!peers.contains(other_id)) {
        if (run_just_before(other, woken_ns, kLongestQueueingNs)) return false;
      } else if (other_id != id) {
        const StateSpan* run = run_just_before(other, woken_ns, kLongestWakeUpNs);
        if (!run) continue;
        // A holder that sleeps, lets go and takes it again wakes a waiter in vain.
        const bool has_just_woken = run != other.spans.data() && is_asleep(run[-1].state) &&
                                    !may_be_for_work(run[-1].kind) &&
                                    run->start_ns > woken_ns - kLongestQueueingNs;
        has_peer_run |= has_just_woken || leads_somewhere(thread, index);
      }
    }
    return has_peer_run;
  }

  // OpenMP's threads wait in the same way at a barrier and between two regions.
  bool is_during_parallel_region(ThreadId id, const Activity& wait) {
    const Thread& thread = profile_.threads[id];
    const auto [total_ns, during_ns] = weigh_waits(thread, wait, [&](size_t index) {
      const int64_t middle_ns =
          std::midpoint(thread.spans[index].start_ns, thread.spans[index + 1].start_ns);
      return std::ranges::any_of(relatives_.of(id), [&](ThreadId other) {
        return is_in_parallel_region(profile_.threads[other], middle_ns);
      });
    });
    return during_ns * 2 > total_ns;
  }

  // Whether the runtime has called the program's own code.
  bool is_in_parallel_region(const Thread& thread, int64_t time_ns) const {
    const size_t index = span_before(thread, time_ns);
    if (index >= thread.spans.size()) return false;
    StackId stack = thread.spans[index].stack;
    if (thread.spans[index].state == RunState::kRunning && !thread.samples.empty()) {
      stack = thread.samples.stack_at(
          std::min(thread.samples.count_before(time_ns), thread.samples.size() - 1));
    }
    for (bool has_own = false; stack; stack = profile_.stacks[stack].caller) {
      const Frame& frame = profile_.frame_of(stack);
      if (is_openmp_runtime(profile_, frame)) return has_own;
      has_own |= !is_library_frame(profile_, frame);
    }
    return false;
  }

  const Profile& profile_;
  const CallSiteFinder finder_;
  const Relatives relatives_;
  const bool has_runtime_;
  std::map<StackId, std::vector<FunctionId>> own_functions_;
  HashMap<StackId, FunctionId> places_;
  std::map<FunctionId, std::set<ThreadId>> waiters_;
};

}  // namespace

bool leads_its_program(const Profile& profile, const Thread& thread) {
  return thread.is_main && !profile.coverage.all_cpus &&
         !is_forked_worker(profile, profile.processes[thread.process]);
}

void mark_stalls(Profile& profile) {
  if (!profile.coverage.switches) return;
  StallFinder finder(profile);
  Table<ThreadId, std::map<StackId, WaitKind>> stalls;
  for (const ThreadId id : profile.threads.ids()) stalls.add(finder.stalls_of(id));
  for (const ThreadId id : profile.threads.ids()) {
    for (StateSpan& span : profile.threads[id].spans) {
      const auto stall = stalls[id].find(span.stack);
      if (stall != stalls[id].end() && is_asleep(span.state)) span.kind = stall->second;
    }
  }
}

}  // namespace sonde
