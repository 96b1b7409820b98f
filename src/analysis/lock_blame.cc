#include "analysis/lock_blame.h"

#include <algorithm>
#include <map>

#include "analysis/caller_split.h"
#include "analysis/runtime_code.h"
#include "analysis/wait_names.h"
#include "analysis/wakers.h"
#include "model/stack_index.h"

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
void for_each_lock_wait(const Profile& profile, std::span<const WaitIndex> waits, Visit visit) {
  for (const auto& [id, i] : waits) {
    const std::vector<StateSpan>& spans = profile.threads[id].spans;
    visit(id, i, spans[i + 1].start_ns - spans[i].start_ns, spans[i].folded_count);
  }
}

int64_t time_awake(const Thread& thread, Interval part) {
  int64_t awake_ns = 0;
  for (size_t i = span_before(thread, part.end); i < thread.spans.size() && part.begin < part.end;
       --i) {
    const StateSpan& span = thread.spans[i];
    const int64_t start_ns = std::max(part.begin, span.start_ns);
    if (span.state == RunState::kRunning || span.state == RunState::kPreempted) {
      awake_ns += part.end - start_ns;
    }
    part.end = start_ns;
  }
  return awake_ns;
}

// The one that stands for the CPU time at that moment. None if the thread has none.
StackId nearest_sample(const Thread& thread, int64_t time_ns) {
  const Samples& samples = thread.samples;
  if (samples.empty()) return {};
  return samples.stack_at(std::min(samples.count_before(time_ns), samples.size() - 1));
}

// Folded waits cannot be followed, so equally short unfolded waits stand in for them.
struct StandIns {
  int64_t longest_ns = 0;
  double extra_share = 0;  // folded time per unit of stand-ins' time
};

StandIns choose_stand_ins(const Profile& profile, std::span<const WaitIndex> waits) {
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

void add_to_cause(LockBlame::Cause& cause, const LockBlame::Cause& part) {
  cause.total_ns += part.total_ns;
  cause.inferred_ns += part.inferred_ns;
  if (part.longest_ns.size() <= cause.longest_ns.size()) return;
  cause.longest_thread = part.longest_thread;
  cause.longest_ns = part.longest_ns;
}

class Blamer {
 public:
  explicit Blamer(const Profile& profile) : profile_(profile), relatives_(profile) {}

  LockBlame blame(std::span<const WaitIndex> waits) {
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
    bool is_for_gil = false;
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
    if (is_wait_for_gil(thread.spans[index].stack)) {
      path.is_inferred = path.is_for_gil = true;
      const ThreadId holder = infer_gil_holder(waiter, part);
      return holder ? explain_thread(holder, part, Role::kHolder, path) : void();
    }
    ThreadId waker = thread.spans[index].waker;
    if (!waker) {
      waker = infer_waker(waiter, woken_ns);
      path.is_inferred = true;
    }
    if (waker) explain_thread(waker, part, Role::kWaker, path);
  }

  // Backwards in time. A holder held our lock throughout, even while waiting for another lock. A
  // waker got our lock only after its own lock wait, so earlier time goes to the waker's waker.
  void explain_thread(ThreadId id, Interval part, Role role, Path path) {
    const Thread& thread = profile_.threads[id];
    for (size_t index = span_before(thread, part.end);
         index < thread.spans.size() && part.begin < part.end && --steps_left_ > 0; --index) {
      const StateSpan& span = thread.spans[index];
      const Interval overlap{std::max(part.begin, span.start_ns), part.end};
      if (span.folded_count != 0 && span.state != RunState::kRunning) {
        // Folded waits may lie before the thread took the lock, or after it let go.
        if (is_lock_wait(span) && role == Role::kWaker) return;
      } else if (is_lock_wait(span) && index + 1 < thread.spans.size()) {
        if (role == Role::kWaker) return explain_wait(id, index, part, path);
        explain_wait(id, index, overlap, path);
      } else if (span.state == RunState::kRunning) {
        charge_samples(id, overlap, path);
      } else if (is_waiting(span.state)) {
        charge(id, span.kind, span.stack, overlap.end - overlap.begin, overlap, path);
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
    if (latest_waiter.second) return latest_waiter.second;
    return other_count == 1 ? other : ThreadId();
  }

  bool is_wait_for_gil(StackId stack) {
    const auto [known, is_new] = is_for_gil_.try_emplace(stack);
    if (is_new) known->second = primitive_of(profile_, stack) == Primitive::kGil;
    return known->second;
  }

  // Nobody ends such a wait, which times out. Its holder is the thread that is awake meanwhile. One
  // in native code may have let go of the GIL, so one in Python's own code comes first.
  ThreadId infer_gil_holder(ThreadId waiter, Interval part) const {
    const std::vector<ThreadId>& siblings = relatives_.of(waiter);
    if (siblings.size() > kMostThreadsToInferAmong) return {};
    std::tuple<bool, int64_t, ThreadId> best;
    for (const ThreadId id : siblings) {
      const Thread& thread = profile_.threads[id];
      if (id == waiter || thread.process != profile_.threads[waiter].process) continue;
      const int64_t awake_ns = time_awake(thread, part);
      if (awake_ns * 4 < part.end - part.begin) continue;
      const StackId stack = user_part(profile_, nearest_sample(thread, part.end));
      best =
          std::max(best, {stack && language_of(profile_, profile_.frame_of(stack)), awake_ns, id});
    }
    return std::get<ThreadId>(best);
  }

  // Each stretch of running goes to the sample that ends it, or else to the last one before.
  void charge_samples(ThreadId id, Interval run, Path path) {
    const Thread& thread = profile_.threads[id];
    const Samples& samples = thread.samples;
    StackId stack;
    int64_t charged_until_ns = run.begin;
    for (size_t i = samples.count_before(run.begin); i < samples.size(); ++i) {
      const int64_t time_ns = samples.time_ns_at(i);
      if (time_ns > run.end) break;
      stack = samples.stack_at(i);
      charge(id, std::nullopt, stack, time_ns - std::exchange(charged_until_ns, time_ns), run,
             path);
    }
    // A lock may be held too briefly for any sample, but all of Python's code holds the GIL.
    if (!stack && path.is_for_gil) stack = nearest_sample(thread, run.end);
    charge(id, std::nullopt, stack, run.end - charged_until_ns, run, path);
  }

  // `duration_ns` is a part of `stretch`.
  void charge(ThreadId id, std::optional<WaitKind> wait, StackId stack, int64_t duration_ns,
              Interval stretch, Path path) {
    if (duration_ns == 0) return;
    const auto extra_ns = static_cast<int64_t>(static_cast<double>(duration_ns) * path.extra_share);
    add_to_cause(by_thread_[id][{wait, stack}],
                 {.total_ns = duration_ns + extra_ns,
                  .inferred_ns = path.is_inferred ? duration_ns + extra_ns : 0,
                  .longest_thread = id,
                  .longest_ns = stretch});
  }

  void add_causes() {
    struct Members {
      std::vector<CalledAmount> amounts;
      std::vector<const LockBlame::Cause*> parts;
    };
    const CallSiteFinder finder(profile_);
    std::map<std::tuple<std::string, std::optional<WaitKind>, FunctionId>, Members> by_function;
    for (const auto& [thread, by_stack] : by_thread_) {
      const std::string thread_name = name_of_thread(profile_, finder, profile_.threads[thread]);
      for (const auto& [key, cause] : by_stack) {
        const auto& [wait, stack] = key;
        Members& members = by_function[{thread_name, wait, finder.find(stack).main_function()}];
        members.amounts.push_back({finder.callers_of_site(stack), cause.total_ns});
        members.parts.push_back(&cause);
      }
    }
    for (const auto& [key, members] : by_function) {
      const auto& [thread_name, wait, function] = key;
      const CallerSplit split = split_by_callers(members.amounts);
      std::map<FunctionId, LockBlame::Cause> by_caller;
      for (size_t i = 0; i < members.amounts.size(); ++i) {
        const LockBlame::Cause empty{thread_name, wait, function, split.callers[i],
                                     split.is_direct};
        add_to_cause(by_caller.try_emplace(empty.caller, empty).first->second, *members.parts[i]);
      }
      for (const auto& entry : by_caller) result_.causes.push_back(entry.second);
    }
  }

  const Profile& profile_;
  const Relatives relatives_;
  std::map<ThreadId, std::map<std::pair<std::optional<WaitKind>, StackId>, LockBlame::Cause>>
      by_thread_;
  HashMap<StackId, bool> is_for_gil_;
  int64_t steps_left_ = 1'000'000;
  LockBlame result_;
};

}  // namespace

LockBlame blame_lock_waits(const Profile& profile, std::span<const WaitIndex> waits) {
  return Blamer(profile).blame(waits);
}

LockBlame blame_lock_waits(const Profile& profile, const WaitTotal& waits) {
  std::vector<WaitIndex> indexes;
  for (const ThreadId id : waits.threads) {
    const std::vector<StateSpan>& spans = profile.threads[id].spans;
    for (size_t i = 0; i + 1 < spans.size(); ++i) {
      if (is_lock_wait(spans[i]) && waits.stacks.contains(spans[i].stack)) {
        indexes.push_back({id, i});
      }
    }
  }
  return blame_lock_waits(profile, indexes);
}

}  // namespace sonde
