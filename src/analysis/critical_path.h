#pragma once

#include "analysis/cpu_use.h"
#include "analysis/process_tree.h"

namespace sonde {

// A stretch of time in which the end of the whole had to wait for this job, and for no other.
struct PathStep {
  JobId job;
  Range<int64_t> span_ns;
  std::optional<int64_t> cpu_ns;
  std::optional<int64_t> other_cpu_ns;  // of all other jobs meanwhile
  std::optional<WaitKind> wait;         // set if the job waited longer than it computed
  bool started_last = false;            // of parallel jobs, and only after one of them had ended
  int64_t queued_ns = 0;                // spent waiting for a CPU

  int64_t wall_ns() const { return span_ns.end - span_ns.begin; }
  bool is_alone() const { return other_cpu_ns && *other_cpu_ns < wall_ns() / 5; }
};

// In time order, and without gaps, for the longest run, or else for the busiest root. Nothing
// records what a job waited for before it started, so we assume the last job whose end woke its
// parent.
std::vector<PathStep> find_critical_path(const Profile& profile, const ProcessTree& tree,
                                         const std::optional<Parallelism>& parallelism);

}  // namespace sonde
