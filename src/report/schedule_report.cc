#include "report/schedule_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "report/units.h"

namespace sonde {
namespace {

// Below these, a figure is everyday life on a healthy machine.
constexpr int64_t kNotableDelayNs = kNsPerMs;
constexpr int64_t kNotableFaultCount = 1000;
constexpr int64_t kNotableMigrationCount = 100;
// The rough cost of one event, for ranking counts among times.
constexpr int64_t kFaultCostNs = kNsPerUs;
constexpr int64_t kMajorFaultCostNs = 100 * kNsPerUs;
constexpr int64_t kMigrationCostNs = 10 * kNsPerUs;
constexpr size_t kMostFindings = 4;

}  // namespace

std::string ScheduleReport::task_name(ThreadId id) const {
  return id ? fmt::format("{} ({})", profile.threads[id].name, profile.threads[id].tid)
            : "interrupts";
}

std::string ScheduleReport::seconds(int64_t time_ns) const {
  const int64_t fraction_ns = time_ns % kNsPerSecond;
  return shows_nanoseconds
             ? fmt::format("{}.{:09}", time_ns / kNsPerSecond, fraction_ns)
             : fmt::format("{}.{:06}", time_ns / kNsPerSecond, fraction_ns / kNsPerUs);
}

std::string ScheduleReport::moment_of_longest(const Timing& timing) const {
  return seconds(clock_start_ns + timing.max_at_ns);
}

std::vector<ScheduleFinding> schedule_findings(const ScheduleReport& report) {
  std::multimap<int64_t, ScheduleFinding, std::greater<>> by_cost;
  // Reports the task for which `figure` is largest, if that reaches `least`. With `state`, the
  // finding is about its longest stretch in that.
  const auto consider = [&](auto figure, int64_t least, int64_t cost_ns, auto describe,
                            std::optional<RunState> state = std::nullopt) {
    const auto worst = std::ranges::max_element(report.stats.tasks, {}, figure);
    if (worst == report.stats.tasks.end() || figure(*worst) < least) return;
    ScheduleFinding finding{
        fmt::format("{} {}.", report.task_name(worst->thread), describe(*worst, figure(*worst))),
        {{worst->thread}}};
    if (state) finding.subject.time_ns = worst->timing_or_zeros(*state).longest_ns();
    by_cost.emplace(figure(*worst) * cost_ns, std::move(finding));
  };
  const auto consider_count = [&](std::optional<int64_t> TaskStats::*count, int64_t least,
                                  int64_t cost_ns, fmt::format_string<std::string> text) {
    consider(
        [&](const TaskStats& task) { return (task.*count).value_or(0); }, least, cost_ns,
        [&](const TaskStats&, int64_t value) { return fmt::format(text, format_count(value)); });
  };

  consider([](const TaskStats& task) { return task.runnable_ns(); }, kNotableDelayNs, 1,
           [](const TaskStats& task, int64_t total_ns) {
             return fmt::format("waited {} for a CPU, and ran {}", format_duration(total_ns),
                                format_duration(task.run_ns));
           });
  consider([](const TaskStats& task) { return task.timing_or_zeros(RunState::kWoken).max_ns; },
           kNotableDelayNs, 1,
           [&](const TaskStats& task, int64_t longest_ns) {
             return fmt::format("was woken at {}, and did not run for {}",
                                report.moment_of_longest(task.timing_or_zeros(RunState::kWoken)),
                                format_duration(longest_ns));
           },
           RunState::kWoken);
  consider([](const TaskStats& task) { return task.timing_or_zeros(RunState::kBlocked).total_ns; },
           kNotableDelayNs, 1,
           [&](const TaskStats& task, int64_t total_ns) {
             const Timing blocked = task.timing_or_zeros(RunState::kBlocked);
             return fmt::format("was blocked in the kernel for {}, longest {} at {}",
                                format_duration(total_ns), format_duration(blocked.max_ns),
                                report.moment_of_longest(blocked));
           },
           RunState::kBlocked);
  consider_count(&TaskStats::faults, kNotableFaultCount, kFaultCostNs, "took {} page faults");
  consider_count(&TaskStats::major_faults, 10, kMajorFaultCostNs,
                 "read from disk in {} page faults");
  consider_count(&TaskStats::migrations, kNotableMigrationCount, kMigrationCostNs,
                 "changed its CPU {} times");

  std::vector<ScheduleFinding> findings;
  for (auto& [cost_ns, finding] : by_cost) {
    if (findings.size() < kMostFindings) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace sonde
