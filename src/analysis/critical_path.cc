#include "analysis/critical_path.h"

#include <map>

#include "analysis/rows.h"
#include "base/clock.h"

namespace sonde {
namespace {

// A parent that reads a child's last output wakes before the child ends.
constexpr int64_t kEarliestWakeNs = 10 * kNsPerMs;
// The kernel may report an exit before it frees the memory, and the parent then waits for a CPU.
constexpr int64_t kLatestWakeNs = 40 * kNsPerMs;
constexpr int64_t kBytesFreedPerNs = 4;
constexpr int64_t kLatestWakeFromWaitNs = kNsPerSecond;
// Python polls for a child with sleeps of up to 50 ms.
constexpr int64_t kLongestPollNs = 70 * kNsPerMs;
constexpr int64_t kLongestPipelineStartNs = 150 * kNsPerMs;

// What one job's threads did, arranged so that a job with thousands of them is quick to ask.
class JobActivity {
 public:
  JobActivity(const Profile& profile, const Job& job)
      : profile_(profile), cpu_use_(Parallelism::of(profile, job.threads)) {
    for (const ThreadId id : job.threads) {
      const Thread& thread = profile.threads[id];
      if (thread.is_main) main_threads_.push_back(&thread);
      for_each_span_in(thread, job.span_ns, [&](const StateSpan& span, Range<int64_t> part) {
        const bool ends_by_clock =
            span.kind == WaitKind::kSleep && part.end - part.begin > kLongestPollNs;
        if (is_asleep(span.state) && !ends_by_clock) sleeps_.push_back({part, span.kind});
      });
    }
    std::ranges::sort(sleeps_, {}, &Sleep::end_ns);
  }

  std::optional<int64_t> cpu_ns_in(Range<int64_t> range_ns) const {
    return cpu_use_ ? std::optional(cpu_use_->cpu_ns_in(range_ns)) : std::nullopt;
  }

  std::optional<WaitKind> main_wait(Range<int64_t> range_ns) const {
    std::map<WaitKind, int64_t> totals_ns;
    for (const Thread* thread : main_threads_) {
      for_each_span_in(*thread, range_ns, [&](const StateSpan& span, Range<int64_t> part) {
        if (is_waiting(span.state)) totals_ns[span.kind] += part.end - part.begin;
      });
    }
    const int64_t cpu_ns = cpu_ns_in(range_ns).value_or(0);
    if (cpu_ns * 2 > range_ns.end - range_ns.begin) return std::nullopt;
    return heaviest_above(totals_ns, cpu_ns);
  }

  // Whether `other`'s end can have woken this job.
  bool woke_for(const Job& other, int64_t time_ns) const {
    if (!profile_.coverage.switches) return true;
    if (is_main_thread_busy({time_ns - kEarliestWakeNs, time_ns})) return false;
    const int64_t latest_ns =
        time_ns + kLatestWakeNs +
        profile_.processes[other.process].peak_resident_bytes.value_or(0) / kBytesFreedPerNs;
    auto sleep = std::ranges::lower_bound(sleeps_, time_ns - kEarliestWakeNs, {}, &Sleep::end_ns);
    for (; sleep != sleeps_.end() && sleep->end_ns() < time_ns + kLatestWakeFromWaitNs; ++sleep) {
      const bool is_for_children =
          sleep->kind == WaitKind::kChild || sleep->kind == WaitKind::kSleep;
      if (sleep->span_ns.begin <= time_ns && (sleep->end_ns() < latest_ns || is_for_children)) {
        return true;
      }
    }
    return false;
  }

 private:
  struct Sleep {
    Range<int64_t> span_ns;
    WaitKind kind;

    int64_t end_ns() const { return span_ns.end; }
  };

  bool is_main_thread_busy(Range<int64_t> range_ns) const {
    int64_t busy_ns = 0;
    for (const Thread* thread : main_threads_) busy_ns += time_in(*thread, wants_cpu, range_ns);
    return busy_ns >= range_ns.end - range_ns.begin;
  }

  const Profile& profile_;
  std::optional<Parallelism> cpu_use_;
  std::vector<const Thread*> main_threads_;
  std::vector<Sleep> sleeps_;  // all but the long timed ones, by their end
};

class PathFinder {
 public:
  PathFinder(const Profile& profile, const ProcessTree& tree)
      : profile_(profile),
        jobs_(tree.jobs),
        last_stage_(jobs_.size()),
        unvisited_(jobs_.size()),
        is_visited_(jobs_.size()) {
    for (size_t index = jobs_.size(); index-- > 0;) {
      const JobId id(index);
      if (!last_stage_[id]) last_stage_[id] = id;
      const Job& job = jobs_[id];
      if (job.follows_exec) {
        last_stage_[job.parent] = last_stage_[id];
      } else if (job.parent) {
        unvisited_[job.parent].push_back(last_stage_[id]);
      }
    }
    for (std::vector<JobId>& children : unvisited_) {
      std::ranges::stable_sort(children, {}, [&](JobId id) { return end_ns(id); });
    }
  }

  int64_t family_ns(JobId root) const {
    return end_ns(last_stage_[root]) - jobs_[root].span_ns.begin;
  }

  // From the end backwards.
  std::vector<PathStep> walk_back(JobId root) {
    std::vector<PathStep> steps;
    int64_t now_ns = end_ns(last_stage_[root]);
    for (JobId id = last_stage_[root]; id;) {
      is_visited_[id.index()] = true;
      JobId awaited = take_awaited_child(id, now_ns);
      const int64_t since_ns = awaited ? end_ns(awaited) : jobs_[id].span_ns.begin;
      if (const JobId partner = find_pipe_partner(id, {since_ns, now_ns})) awaited = partner;
      const int64_t from_ns = std::min(awaited ? end_ns(awaited) : jobs_[id].span_ns.begin, now_ns);
      if (from_ns < now_ns) steps.push_back({id, {from_ns, now_ns}});
      now_ns = from_ns;
      id = awaited ? awaited : jobs_[id].parent;
    }
    return steps;
  }

  const JobActivity& activity_of(JobId id) {
    return activities_.try_emplace(id, profile_, jobs_[id]).first->second;
  }

 private:
  int64_t end_ns(JobId id) const { return jobs_[id].span_ns.end; }

  // Time only goes backwards, so a child that is passed over is not needed again.
  JobId take_awaited_child(JobId id, int64_t now_ns) {
    for (std::vector<JobId>& children = unvisited_[id]; !children.empty();) {
      const JobId child = children.back();
      children.pop_back();
      if (end_ns(child) <= now_ns && !is_visited_[child.index()] &&
          activity_of(id).woke_for(jobs_[child], end_ns(child))) {
        return child;
      }
    }
    return {};
  }

  // The last program of a pipeline ends last, but it may only have waited for the one before.
  // Either may be a subshell, with children that do the work.
  JobId find_pipe_partner(JobId id, Range<int64_t> own_ns) {
    constexpr int kMostLevels = 4;
    if (own_ns.end - own_ns.begin < kEarliestWakeNs ||
        activity_of(id).main_wait(own_ns) != WaitKind::kNetwork) {
      return {};
    }
    JobId stage = id;
    for (int level = 0; level < kMostLevels && jobs_[stage].parent;
         ++level, stage = jobs_[stage].parent) {
      const std::vector<JobId>& siblings = unvisited_[jobs_[stage].parent];
      for (auto at = siblings.rbegin(); at != siblings.rend() && end_ns(*at) > own_ns.begin; ++at) {
        const Job& sibling = jobs_[*at];
        const bool started_with_it =
            std::abs(sibling.span_ns.begin - jobs_[stage].span_ns.begin) < kLongestPipelineStartNs;
        if (started_with_it && !is_visited_[at->index()] &&
            activity_of(id).woke_for(sibling, std::min(sibling.span_ns.end, own_ns.end))) {
          return *at;
        }
      }
    }
    return {};
  }

  const Profile& profile_;
  const Table<JobId, Job>& jobs_;
  Table<JobId, JobId> last_stage_;              // the job after all of a job's execs
  Table<JobId, std::vector<JobId>> unvisited_;  // the children's last stages, by their end
  std::vector<bool> is_visited_;
  std::map<JobId, JobActivity> activities_;
};

// The jobs that started last in a parallel stretch, and what they ran. A job counts only if it
// waited for its turn, which the programs of a pipeline do not.
std::vector<bool> find_late_starters(const Table<JobId, Job>& jobs) {
  constexpr int64_t kShortestTurnNs = 10 * kNsPerMs;
  std::vector<bool> is_late(jobs.size());
  for (const JobId parent : jobs.ids()) {
    const std::vector<JobId>& children = jobs[parent].children;
    Range<int64_t> stretch_ns{0, 0};
    int64_t first_end_ns = 0;  // in that stretch
    for (size_t at = 0; at < children.size(); ++at) {
      const Range<int64_t> span_ns = jobs[children[at]].span_ns;
      if (span_ns.begin >= stretch_ns.end) {
        stretch_ns = span_ns;
        first_end_ns = INT64_MAX;
      }
      const bool is_last =
          at + 1 == children.size() || jobs[children[at + 1]].span_ns.begin >= span_ns.end;
      const bool waited =
          span_ns.begin >= first_end_ns && span_ns.begin - stretch_ns.begin >= kShortestTurnNs;
      // A compiler driver, which has few children, passes its lateness on. A recursive make does
      // not.
      is_late[children[at].index()] =
          (is_last && waited) || (is_late[parent.index()] && children.size() <= 3);
      stretch_ns.end = std::max(stretch_ns.end, span_ns.end);
      first_end_ns = std::min(first_end_ns, span_ns.end);
    }
  }
  return is_late;
}

}  // namespace

std::vector<PathStep> find_critical_path(const Profile& profile, const ProcessTree& tree,
                                         const std::optional<Parallelism>& parallelism) {
  if (tree.roots.empty()) return {};
  PathFinder finder(profile, tree);
  // In a whole system, what lasts longest is some daemon.
  Table<JobId, int64_t> family_cpu_ns(tree.jobs.size());
  for (size_t index = tree.jobs.size(); profile.recording.runs.empty() && index-- > 0;) {
    const Job& job = tree.jobs[JobId(index)];
    family_cpu_ns[JobId(index)] += job.cpu_ns.value_or(0);
    if (job.parent) family_cpu_ns[job.parent] += family_cpu_ns[JobId(index)];
  }
  const JobId root = std::ranges::max(
      tree.roots, {}, [&](JobId id) { return std::pair(family_cpu_ns[id], finder.family_ns(id)); });
  std::vector<PathStep> steps = finder.walk_back(root);
  std::ranges::reverse(steps);
  const std::vector<bool> is_late = find_late_starters(tree.jobs);
  for (PathStep& step : steps) {
    const JobActivity& activity = finder.activity_of(step.job);
    step.cpu_ns = activity.cpu_ns_in(step.span_ns);
    if (parallelism) {
      step.other_cpu_ns = std::max<int64_t>(parallelism->cpu_ns_in(step.span_ns) - *step.cpu_ns, 0);
    }
    step.wait = activity.main_wait(step.span_ns);
    step.queued_ns = queued_time_of(profile, tree.jobs[step.job].threads, step.span_ns);
    step.started_last = is_late[step.job.index()];
  }
  return steps;
}

}  // namespace sonde
