#include "analysis/schedule_stats.h"

#include <algorithm>
#include <bit>

#include "analysis/cpu_use.h"
#include "analysis/rows.h"
#include "base/clock.h"
#include "base/error.h"

namespace sonde {
namespace {

// The part of a span that lies in the window: `count` waits, of which each took `each_ns`.
struct Waits {
  Range<int64_t> time_ns;
  int64_t count = 1;
  int64_t each_ns = time_ns.end - time_ns.begin;
};

Waits waits_in(const StateSpan& span, int64_t end_ns, Range<int64_t> part) {
  if (span.count() == 1) return {part};
  const int64_t length_ns = end_ns - span.start_ns;
  const int64_t part_ns = part.end - part.begin;
  return {part, span.count_in(part_ns, length_ns), std::min(length_ns / span.count(), part_ns)};
}

class TimingCollector {
 public:
  void add(const Waits& waits) {
    const auto [start_ns, end_ns] = waits.time_ns;
    const bool is_longest = timing_.count == 0 || waits.each_ns > timing_.max_ns ||
                            (waits.each_ns == timing_.max_ns && start_ns < timing_.max_at_ns);
    if (is_longest) {
      timing_.max_ns = waits.each_ns;
      timing_.max_at_ns = start_ns;
    }
    timing_.total_ns += end_ns - start_ns;
    timing_.count += waits.count;
    if (waits.count == 1) return durations_.push_back(waits.each_ns);
    counts_by_duration_[waits.each_ns] += waits.count;
  }

  Timing finish() {
    if (!counts_by_duration_.empty()) {
      for (const int64_t duration_ns : durations_) ++counts_by_duration_[duration_ns];
    }
    timing_.p50_ns = percentile(50);
    timing_.p90_ns = percentile(90);
    timing_.p99_ns = percentile(99);
    return timing_;
  }

 private:
  // The least duration that this share of all do not exceed. Ask for the shares in rising order.
  int64_t percentile(int64_t percent) {
    int64_t rank = (timing_.count * percent + 99) / 100;
    for (const auto& [duration_ns, count] : counts_by_duration_) {
      if ((rank -= count) <= 0) return duration_ns;
    }
    if (durations_.empty()) return 0;
    const auto at = durations_.begin() + (rank - 1);
    std::ranges::nth_element(durations_.begin() + placed_count_, at, durations_.end());
    placed_count_ = at - durations_.begin();
    return *at;
  }

  Timing timing_;
  std::vector<int64_t> durations_;
  ptrdiff_t placed_count_ = 0;                     // of durations known to be shortest
  std::map<int64_t, int64_t> counts_by_duration_;  // empty unless some are folded
};

size_t reported_index(RunState state) {
  return std::ranges::find(kReportedStates, state) - kReportedStates.begin();
}

class ScheduleAnalyzer {
 public:
  ScheduleAnalyzer(const Profile& profile, const Filter& filter)
      : profile_(profile), coverage_(profile.coverage), filter_(filter) {
    const int64_t end_ns =
        std::min(filter.to_ns.value_or(INT64_MAX), profile.recording.duration_ns);
    stats_.window = {std::min(filter.from_ns.value_or(0), end_ns), end_ns};
  }

  ScheduleStats analyze() {
    for (const ThreadId id : choose_threads(profile_, filter_)) add_task(id);
    std::ranges::stable_sort(stats_.tasks, std::greater(), &TaskStats::run_ns);
    for (const CpuRecord& record : profile_.cpus) add_cpu(record);
    add_processes();
    if (coverage_.wakeups) stats_.wakeups = all_wakeups_.finish();
    stats_.wakers = largest_first(all_wakers_);
    return std::move(stats_);
  }

 private:
  // Nothing if it lies outside the window.
  std::optional<Range<int64_t>> clipped(int64_t start_ns, int64_t end_ns) const {
    const Range<int64_t> part{std::max(start_ns, stats_.window.begin),
                              std::min(end_ns, stats_.window.end)};
    const bool is_inside = part.begin < part.end || (part.begin == part.end && start_ns == end_ns);
    return is_inside ? std::optional(part) : std::nullopt;
  }

  void add_task(ThreadId id) {
    const Thread& thread = profile_.threads[id];
    TaskStats task{id};
    const bool is_whole = !filter_.has_time_range();
    if (!coverage_.rough_switches && (is_whole || thread.folded_migrations == 0)) {
      task.migrations = thread.folded_migrations;
    }
    std::array<TimingCollector, kReportedStates.size()> collectors;
    std::map<ThreadId, int64_t> wakers;
    std::optional<int16_t> last_cpu;
    bool is_in_window = false;
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      const std::optional<Range<int64_t>> part = clipped(span.start_ns, end_ns);
      if (!part || span.state == RunState::kEnded) return;
      is_in_window = true;
      const int64_t duration_ns = part->end - part->begin;
      task.lifetime_ns += duration_ns;
      if (span.state == RunState::kUnknown) {
        task.unknown_ns += duration_ns;
      } else if (span.state == RunState::kRunning) {
        task.run_ns += duration_ns;
        run_ns_by_cpu_[span.cpu][id] += duration_ns;
        if (std::exchange(last_cpu, span.cpu).value_or(span.cpu) != span.cpu && task.migrations) {
          ++*task.migrations;
        }
      } else {
        // Without wake-up events, this is only a new thread's wait for its first turn.
        const bool is_other = span.state == RunState::kWoken && !coverage_.wakeups;
        const Waits waits = waits_in(span, end_ns, *part);
        collectors[reported_index(is_other ? RunState::kOther : span.state)].add(waits);
        if (coverage_.wakeups) count_wakeup(span, waits, task, wakers);
      }
    });
    if (!is_in_window) return;

    for (size_t i = 0; i < collectors.size(); ++i) task.timings[i] = collectors[i].finish();
    // A recording of some threads sees only the wake-ups that they make.
    std::optional<Timing>& wakeups = task.timings[reported_index(RunState::kWoken)];
    const bool saw_none =
        !coverage_.all_cpus && wakeups->count == 0 && task.sleeps_ended_unseen != 0;
    if (!coverage_.wakeups || saw_none) wakeups.reset();
    if (!coverage_.sleep_states) task.timings[reported_index(RunState::kBlocked)].reset();
    // Faults are counted for the whole recording, and cannot be cut to a window.
    if (coverage_.faults && is_whole) task.faults = thread.faults.all;
    if (coverage_.major_faults && is_whole) task.major_faults = thread.faults.major;
    task.wakers = largest_first(wakers);
    stats_.tasks.push_back(std::move(task));
  }

  // `span` is never a thread's last.
  void count_wakeup(const StateSpan& span, const Waits& waits, TaskStats& task,
                    std::map<ThreadId, int64_t>& wakers) {
    const RunState next = (&span + 1)->state;
    if (span.state == RunState::kWoken) {
      all_wakeups_.add(waits);
      const auto whole_us = static_cast<uint64_t>(waits.each_ns / kNsPerUs);
      stats_.wakeup_histogram[static_cast<int64_t>(std::bit_ceil(whole_us + 1)) * kNsPerUs] +=
          waits.count;
    } else if (is_asleep(span.state) && next == RunState::kWoken) {
      wakers[span.waker] += waits.count;
      all_wakers_[span.waker] += waits.count;
    } else if (is_asleep(span.state) && next == RunState::kRunning) {
      task.sleeps_ended_unseen += waits.count;
      stats_.sleeps_ended_unseen += waits.count;
    }
  }

  void add_cpu(const CpuRecord& record) {
    CpuStats cpu{&record, std::nullopt, largest_first(run_ns_by_cpu_[record.cpu])};
    TimingCollector idle;
    for (const Range<int64_t>& stretch : record.idle) {
      if (const auto part = clipped(stretch.begin, stretch.end)) idle.add({*part});
    }
    if (coverage_.all_cpus) cpu.idle = idle.finish();
    if (record.unknown_ns != 0) {
      const int64_t rest_ns = stats_.window.end - stats_.window.begin -
                              cpu.idle.value_or(Timing()).total_ns - busy_ns(record.cpu);
      cpu.unknown_ns = std::clamp<int64_t>(rest_ns, 0, std::max<int64_t>(record.unknown_ns, 0));
    }
    stats_.cpus.push_back(std::move(cpu));
  }

  // In the window, and with the tasks that the filter leaves out.
  int64_t busy_ns(int32_t cpu) {
    if (busy_ns_by_cpu_.empty()) {
      for (const Thread& thread : profile_.threads) {
        for_each_span_in(thread, stats_.window, [&](const StateSpan& span, Range<int64_t> part) {
          if (is_running(span.state)) busy_ns_by_cpu_[span.cpu] += part.end - part.begin;
        });
      }
    }
    return busy_ns_by_cpu_[cpu];
  }

  void add_processes() {
    std::map<ProcessId, ProcessStats> totals;
    for (const TaskStats& task : stats_.tasks) {
      const ProcessId id = profile_.threads[task.thread].process;
      ProcessStats& process = totals.try_emplace(id, ProcessStats{id}).first->second;
      ++process.thread_count;
      process.run_ns += task.run_ns;
      process.runnable_ns += task.runnable_ns();
      if (task.faults) process.faults = process.faults.value_or(0) + *task.faults;
    }
    for (const auto& entry : totals) stats_.processes.push_back(entry.second);
    std::ranges::stable_sort(stats_.processes, std::greater(), &ProcessStats::run_ns);
  }

  const Profile& profile_;
  const Coverage& coverage_;
  const Filter& filter_;
  ScheduleStats stats_;
  TimingCollector all_wakeups_;
  std::map<ThreadId, int64_t> all_wakers_;
  std::map<int32_t, std::map<ThreadId, int64_t>> run_ns_by_cpu_;
  std::map<int32_t, int64_t> busy_ns_by_cpu_;
};

}  // namespace

const std::optional<Timing>& TaskStats::timing(RunState state) const {
  return timings[reported_index(state)];
}

ScheduleStats analyze_schedule(const Profile& profile, const Filter& filter) {
  if (!profile.coverage.switches) {
    fail(
        "there are no scheduler events to analyze; record sched_switch and sched_waking, with "
        "`trace-cmd record -e sched`, `perf sched record` or `sonde record --sched`");
  }
  return ScheduleAnalyzer(profile, filter).analyze();
}

}  // namespace sonde
