#include "analysis/process_tree.h"

#include <algorithm>
#include <map>

#include "analysis/cpu_use.h"

namespace sonde {
namespace {

class TreeBuilder {
 public:
  TreeBuilder(const Profile& profile, const Filter& filter)
      : profile_(profile),
        threads_(profile.processes.size()),
        jobs_(profile.processes.size()),
        is_named_(profile.processes.size()) {
    for (const ThreadId id : choose_threads(profile, {})) {
      threads_[profile.threads[id].process].push_back(id);
    }
    for (const ThreadId id : choose_threads(profile, {.processes = filter.processes})) {
      is_named_[profile.threads[id].process.index()] = true;
    }
  }

  ProcessTree build(const Selection& selection) {
    for (const ProcessId id : profile_.processes.ids()) add_process(id);
    for (const Selection::ThreadPart& part : selection.threads) {
      const std::vector<JobId>& jobs = jobs_[profile_.threads[part.thread].process];
      if (!jobs.empty()) tree_.jobs[jobs.back()].weight += part.total.weight;
    }
    const auto start_ns = [&](JobId id) { return tree_.jobs[id].span_ns.begin; };
    for (Job& job : tree_.jobs) {
      std::ranges::stable_sort(job.children, {}, start_ns);
      job.cpu_ns = cpu_time_of(profile_, job.threads, job.span_ns);
    }
    std::ranges::stable_sort(tree_.roots, {}, start_ns);
    return std::move(tree_);
  }

 private:
  JobId job_at(ProcessId process, int64_t time_ns) const {
    if (!process || jobs_[process].empty()) return {};
    const std::vector<JobId>& jobs = jobs_[process];
    return *std::partition_point(jobs.begin(), jobs.end() - 1,
                                 [&](JobId id) { return tree_.jobs[id].span_ns.end < time_ns; });
  }

  void add_process(ProcessId id) {
    const Process& process = profile_.processes[id];
    const int64_t duration_ns = profile_.recording.duration_ns;
    const int64_t start_ns = std::clamp<int64_t>(process.lifetime.start_ns, 0, duration_ns);
    const int64_t end_ns =
        std::clamp(process.lifetime.end_ns.value_or(duration_ns), start_ns, duration_ns);
    Job next{.process = id,
             .threads = threads_[id],
             .span_ns = {start_ns, start_ns},
             .parent = job_at(process.parent, process.replaced_parent ? INT64_MAX : start_ns)};
    if (!next.parent && !is_named_[id.index()]) return;
    next.follows_exec = next.parent && process.replaced_parent;
    const auto add_stage = [&](const auto& stage, int64_t until_ns) {
      next.program = stage.program;
      next.arguments = stage.arguments;
      next.span_ns.end = std::clamp(until_ns, next.span_ns.begin, end_ns);
      next.parent = jobs_[id].emplace_back(add_job(next));
      next.span_ns.begin = next.span_ns.end;
      next.follows_exec = true;
    };
    for (const FormerProgram& former : process.former_programs) {
      add_stage(former, start_ns + former.ended_after_ns);
    }
    add_stage(process, end_ns);
  }

  JobId add_job(Job job) {
    if (job.program.empty()) {
      job.is_fork = bool(job.parent);
      const std::string& name = profile_.processes[job.process].name;
      if (job.is_fork && name.find(": ") != std::string::npos) job.title = name;
      job.program = job.is_fork ? tree_.jobs[job.parent].program : std::string_view(name);
    }
    if (job.follows_exec) {
      if (Job& fork = tree_.jobs[job.parent]; fork.is_fork && fork.children.empty()) {
        if (fork.process != job.process) {
          job.threads.insert(job.threads.end(), fork.threads.begin(), fork.threads.end());
        }
        job.span_ns.begin = std::min(fork.span_ns.begin, job.span_ns.begin);
        job.follows_exec = false;
        const JobId id = std::exchange(job.parent, fork.parent);
        fork = std::move(job);
        return id;
      }
    }
    const JobId id = tree_.jobs.add(std::move(job));
    const JobId parent = tree_.jobs[id].parent;
    (parent ? tree_.jobs[parent].children : tree_.roots).push_back(id);
    return id;
  }

  const Profile& profile_;
  Table<ProcessId, std::vector<ThreadId>> threads_;
  Table<ProcessId, std::vector<JobId>> jobs_;  // in turn
  std::vector<bool> is_named_;
  ProcessTree tree_;
};

}  // namespace

ProcessTree build_process_tree(const Profile& profile, const Selection& selection,
                               const Filter& filter) {
  return TreeBuilder(profile, filter).build(selection);
}

std::vector<ProgramTotal> total_by_program(const Profile& profile, const ProcessTree& tree) {
  std::map<std::string_view, ProgramTotal> by_name;
  for (const Job& job : tree.jobs) {
    ProgramTotal& total = by_name.try_emplace(job.program, ProgramTotal{job.program}).first->second;
    ++total.count;
    total.wall_ns = saturating_sum(total.wall_ns, job.wall_ns());
    if (job.cpu_ns) total.cpu_ns = saturating_sum(total.cpu_ns.value_or(0), *job.cpu_ns);
    total.weight += job.weight;
    total.peak_resident_bytes =
        std::max(total.peak_resident_bytes, profile.processes[job.process].peak_resident_bytes);
  }
  std::vector<ProgramTotal> totals;
  for (const auto& entry : by_name) totals.push_back(entry.second);
  std::ranges::stable_sort(totals, std::greater(), [](const ProgramTotal& total) {
    return std::tuple(total.weight, total.cpu_ns, total.wall_ns);
  });
  return totals;
}

}  // namespace sonde
