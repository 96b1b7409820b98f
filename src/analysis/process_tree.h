#pragma once

#include <span>

#include "analysis/selection.h"

namespace sonde {

using JobId = Id<struct Job>;

// One run of one program. A fork and the exec that follows it are one job, whatever their tracks.
struct Job {
  ProcessId process;
  std::vector<ThreadId> threads;  // some may outlast the job, and be in another too
  std::string_view program;
  std::span<const std::string> arguments;  // empty if they were not seen
  Range<int64_t> span_ns;
  JobId parent;                 // has a lower id
  std::vector<JobId> children;  // by their start
  bool is_fork = false;         // it executed nothing, and `program` is its parent's
  bool follows_exec = false;    // it took its parent's place
  std::optional<int64_t> cpu_ns;
  int64_t weight = 0;
  std::string_view title;  // that a fork gave itself, such as "nginx: worker process"

  int64_t wall_ns() const { return span_ns.end - span_ns.begin; }
};

struct ProgramTotal {
  std::string_view program;
  int64_t count = 0;
  int64_t wall_ns = 0;
  std::optional<int64_t> cpu_ns;
  int64_t weight = 0;
  std::optional<int64_t> peak_resident_bytes;  // of the largest
};

struct ProcessTree {
  Table<JobId, Job> jobs;
  std::vector<JobId> roots;  // by their start

  // Calls `enter(id, depth)` depth first, which returns whether to visit the children.
  template <class Enter>
  void walk(Enter enter) const {
    std::vector<std::pair<JobId, size_t>> pending;
    const auto push = [&](const std::vector<JobId>& ids, size_t depth) {
      for (size_t at = ids.size(); at-- > 0;) pending.emplace_back(ids[at], depth);
    };
    for (push(roots, 0); !pending.empty();) {
      const auto [id, depth] = pending.back();
      pending.pop_back();
      if (enter(id, depth)) push(jobs[id].children, depth + 1);
    }
  }
};

// The processes that `filter` names become the roots. The weights are those of `selection`.
ProcessTree build_process_tree(const Profile& profile, const Selection& selection,
                               const Filter& filter = {});

// Heaviest first.
std::vector<ProgramTotal> total_by_program(const Profile& profile, const ProcessTree& tree);

}  // namespace sonde
