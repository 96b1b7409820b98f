#include "analysis/lock_blame.h"

#include <algorithm>
#include <map>

#include "analysis/caller_split.h"
#include "analysis/wakers.h"

namespace sonde {
namespace {

using Interval = Range<int64_t>;

constexpr int kLongestChain = 64;
// Beyond this many steps for each wait, on average, the rest goes unexplained.
constexpr int64_t kMostStepsForEachWait = 2000;

bool is_lock_wait(const StateSpan& span) {
  return is_asleep(span.state) && span.kind == WaitKind::kLock;
}

// Calls `visit(thread, span_index, length_ns, folded_count)`.
template <class Visit>
void for_each_lock_wait(const Profile& profile, const WaitTotal& waits, Visit visit) {
  for (const ThreadId id : waits.threads) {
    const std::vector<StateSpan>& spans = profile.threads[id].spans;
    for (size_t i = 0; i + 1 < spans.size(); ++i) {
      if (!is_lock_wait(spans[i]) || !waits.stacks.contains(spans[i].stack)) continue;
      visit(id, i, spans[i + 1].start_ns - spans[i].start_ns, spans[i].folded_count);
    }
  }
}

// Folded waits cannot be followed, so the whole ones that are as short stand in for them.
struct StandIns {
  int64_t longest_ns = 0;
  double extra_share = 0;  // of folded time, for each unit of their own
};

StandIns choose_stand_ins(const Profile& profile, const WaitTotal& waits) {
  constexpr int64_t kFewestStandIns = 100;
  int64_t folded_ns = 0;
  int64_t longest_ns = 0;
  for_each_lock_wait(profile, waits, [&](ThreadId, size_t, int64_t length_ns, int folded_count) {
    if (folded_count == 0) return;
    folded_ns += length_ns;
    longest_ns = std::max(longest_ns, length_ns / folded_count);
  });
  int64_t whole_ns = 0;
  int64_t whole_count = 0;
  for_each_lock_wait(profile, waits, [&](ThreadId, size_t, int64_t length_ns, int folded_count) {
    if (folded_count != 0 || length_ns > longest_ns) return;
    whole_ns += length_ns;
    ++whole_count;
  });
  if (whole_count < kFewestStandIns || whole_ns == 0) return {};
  return {longest_ns, static_cast<double>(folded_ns) / static_cast<double>(whole_ns)};
}

class Blamer {
 public:
  explicit Blamer(const Profile& profile) : profile_(profile), relatives_(profile) {}

  LockBlame blame(const WaitTotal& waits) {
    const StandIns stand_ins = choose_stand_ins(profile_, waits);
    for_each_lock_wait(
        profile_, waits, [&](ThreadId id, size_t index, int64_t length_ns, int folded) {
          result_.total_ns += length_ns;
          if (folded != 0) return;
          steps_left_ += kMostStepsForEachWait;
          const int64_t start_ns = profile_.threads[id].spans[index].start_ns;
          const double extra_share = length_ns <= stand_ins.longest_ns ? stand_ins.extra_share : 0;
          explain_wait(id, index, {start_ns, start_ns + length_ns}, {.extra_share = extra_share});
        });
    add_causes();
    result_.unexplained_ns = result_.total_ns;
    for (const LockBlame::Cause& cause : result_.causes) result_.unexplained_ns -= cause.total_ns;
    std::ranges::stable_sort(result_.causes, std::greater(), &LockBlame::Cause::total_ns);
    return std::move(result_);
  }

 private:
  struct Path {
    int length = 0;
    bool is_inferred = false;
    double extra_share = 0;
  };
  enum class Role : bool { kHolder, kWaker };

  // `part` may begin before the wait does: the chain has then led here from an earlier waiter.
  void explain_wait(ThreadId waiter, size_t index, Interval part, Path path) {
    if (++path.length > kLongestChain || part.begin >= part.end) return;
    const Thread& thread = profile_.threads[waiter];
    const auto sighting_at = [&](int64_t time_ns) {
      return std::ranges::lower_bound(thread.holders, time_ns, {}, &HolderSighting::time_ns);
    };
    const int64_t woken_ns = thread.spans[index + 1].start_ns;
    const auto first = sighting_at(thread.spans[index].start_ns);
    const auto end = sighting_at(woken_ns);
    for (auto sighting = first; sighting != end; ++sighting) {
      const int64_t from_ns =
          sighting == first ? part.begin : std::max(part.begin, sighting->time_ns);
      const int64_t to_ns =
          sighting + 1 == end ? part.end : std::min(part.end, (sighting + 1)->time_ns);
      explain_thread(sighting->holder, {from_ns, to_ns}, Role::kHolder, path);
    }
    if (first != end) return;
    ThreadId waker = thread.spans[index].waker;
    if (!waker) {
      waker = infer_waker(waiter, woken_ns);
      path.is_inferred = true;
    }
    if (waker) explain_thread(waker, part, Role::kWaker, path);
  }

  // Backwards in time. A holder held the lock throughout, even while it waited for another. A
  // waker that waited for a lock did not have ours until then, so the rest is its waker's doing.
  void explain_thread(ThreadId id, Interval part, Role role, Path path) {
    const Thread& thread = profile_.threads[id];
    for (size_t index = span_before(thread, part.end);
         index < thread.spans.size() && part.begin < part.end && --steps_left_ > 0; --index) {
      const StateSpan& span = thread.spans[index];
      const Interval overlap{std::max(part.begin, span.start_ns), part.end};
      if (span.folded_count != 0 && span.state != RunState::kRunning) {
        // These waits may have come before it took the lock, or after it let go.
        if (is_lock_wait(span) && role == Role::kWaker) return;
      } else if (is_lock_wait(span) && index + 1 < thread.spans.size()) {
        if (role == Role::kWaker) return explain_wait(id, index, part, path);
        explain_wait(id, index, overlap, path);
      } else if (span.state == RunState::kRunning) {
        charge_samples(thread, overlap, path);
      } else if (is_waiting(span.state)) {
        charge(thread, span.kind, span.stack, overlap.end - overlap.begin, path);
      }
      part.end = overlap.begin;
    }
  }

  // Without wake-up events: a waker is on a CPU just before the thread that it wakes is. Of the
  // waiters that pass the lock along, any leads back to the same thread, so the latest will do.
  ThreadId infer_waker(ThreadId waiter, int64_t time_ns) const {
    const std::vector<ThreadId>& siblings = relatives_.of(waiter);
    if (siblings.size() > kMostThreadsToInferAmong) return {};
    std::pair<int64_t, ThreadId> latest_waiter{-1, {}};
    ThreadId other;
    size_t other_count = 0;
    for (const ThreadId id : siblings) {
      const Thread& thread = profile_.threads[id];
      const size_t present = span_before(thread, time_ns);
      if (present < thread.spans.size() && thread.spans[present].folded_count != 0) return {};
      const StateSpan* run =
          id == waiter ? nullptr : run_just_before(thread, time_ns, kLongestWakeUpNs);
      if (!run) continue;
      if (run != thread.spans.data() && is_lock_wait(run[-1]) &&
          run->start_ns >= time_ns - kLongestWakeUpNs) {
        latest_waiter = std::max(latest_waiter, {run->start_ns, id});
      } else {
        other = id;
        ++other_count;
      }
    }
    return latest_waiter.second || other_count != 1 ? latest_waiter.second : other;
  }

  // Each stretch of running goes to the sample that ends it, or else to the last one before.
  void charge_samples(const Thread& thread, Interval run, Path path) {
    const Samples& samples = thread.samples;
    StackId stack;
    for (size_t i = samples.count_before(run.begin); i < samples.size(); ++i) {
      const int64_t time_ns = samples.time_ns_at(i);
      if (time_ns > run.end) break;
      stack = samples.stack_at(i);
      charge(thread, std::nullopt, stack, time_ns - std::exchange(run.begin, time_ns), path);
    }
    charge(thread, std::nullopt, stack, run.end - run.begin, path);
  }

  void charge(const Thread& thread, std::optional<WaitKind> wait, StackId stack,
              int64_t duration_ns, Path path) {
    if (duration_ns == 0) return;
    LockBlame::Cause& cause = by_thread_[&thread][{wait, stack}];
    const auto extra_ns = static_cast<int64_t>(static_cast<double>(duration_ns) * path.extra_share);
    cause.total_ns += duration_ns + extra_ns;
    if (path.is_inferred) cause.inferred_ns += duration_ns + extra_ns;
  }

  void add_causes() {
    struct Members {
      std::vector<CalledAmount> amounts;
      std::vector<int64_t> inferred_ns;
    };
    const CallSiteFinder finder(profile_);
    std::map<std::tuple<std::string, std::optional<WaitKind>, FunctionId>, Members> by_function;
    for (const auto& [thread, by_stack] : by_thread_) {
      const std::string thread_name = name_of_thread(profile_, finder, *thread);
      for (const auto& [key, cause] : by_stack) {
        const auto& [wait, stack] = key;
        Members& members = by_function[{thread_name, wait, finder.find(stack).main_function()}];
        members.amounts.push_back({finder.callers_of_site(stack), cause.total_ns});
        members.inferred_ns.push_back(cause.inferred_ns);
      }
    }
    for (const auto& [key, members] : by_function) {
      const auto& [thread_name, wait, function] = key;
      const CallerSplit split = split_by_callers(members.amounts);
      std::map<FunctionId, LockBlame::Cause> by_caller;
      for (size_t i = 0; i < members.amounts.size(); ++i) {
        const LockBlame::Cause empty{thread_name, wait, function, split.callers[i],
                                     split.is_direct};
        LockBlame::Cause& cause = by_caller.try_emplace(empty.caller, empty).first->second;
        cause.total_ns += members.amounts[i].weight;
        cause.inferred_ns += members.inferred_ns[i];
      }
      for (const auto& entry : by_caller) result_.causes.push_back(entry.second);
    }
  }

  const Profile& profile_;
  const Relatives relatives_;
  std::map<const Thread*, std::map<std::pair<std::optional<WaitKind>, StackId>, LockBlame::Cause>>
      by_thread_;
  int64_t steps_left_ = 1'000'000;
  LockBlame result_;
};

}  // namespace

LockBlame blame_lock_waits(const Profile& profile, const WaitTotal& waits) {
  return Blamer(profile).blame(waits);
}

}  // namespace sonde
