#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>

#include "analysis/rows.h"
#include "base/clock.h"
#include "report/recording_text.h"
#include "report/schedule_report.h"
#include "report/units.h"

namespace sonde {
namespace {

constexpr const char* kNotRecorded = "not recorded";
constexpr size_t kMostWakers = 3;

class SchedulePrinter {
 public:
  SchedulePrinter(const ScheduleReport& report, TextPage& page)
      : report_(report), profile_(report.profile), stats_(report.stats), page_(page) {}

  void print(bool with_details) {
    // A text may not say on which CPU each event was.
    const std::string cpus =
        stats_.cpus.empty() ? "" : format_counted(std::ssize(stats_.cpus), "CPU") + "  ";
    page_.line(fmt::format("{}  total time {} s  {}{}", profile_.recording.name,
                           report_.seconds(total_ns()), cpus,
                           format_counted(std::ssize(stats_.tasks), "task")),
               Tone::kStrong);
    add_schedule_findings(report_, page_);
    print_cpus();
    print_tasks();
    if (with_details) {
      print_processes();
      print_tasks_by_cpu();
      print_wakeups();
      for (const TaskStats& task : first_rows(stats_.tasks, report_.most_rows)) print_task(task);
    }
    print_caveats();
  }

 private:
  void print_caveats() {
    page_.line();
    page_.line("Times are in seconds.", Tone::kFaint);
    const Coverage& coverage = profile_.coverage;
    if (!coverage.sleep_states) {
      page_.line("Blocked cannot be told from sleeping here, and is counted as that.");
    }
    if (!coverage.wakeups || !coverage.all_cpus) {
      page_.line(fmt::format("{} not recorded: that takes {}.",
                             coverage.wakeups    ? "Idle time was"
                             : coverage.all_cpus ? "Wakeup latency was"
                                                 : "Wakeup latency and idle time were",
                             profile_.recording.is_imported
                                 ? "sched_switch and sched_waking on all CPUs"
                                 : "`sonde record --sched -a`, as root"));
    }
    if (stats_.sleeps_ended_unseen != 0) {
      page_.line(fmt::format("The wake-up of {} was not seen, so its latency is counted as sleep.",
                             format_counted(stats_.sleeps_ended_unseen, "sleep")));
    }
    add_damage(profile_.diagnostics, page_);
  }

  int64_t total_ns() const { return stats_.window.end - stats_.window.begin; }
  std::string percent(int64_t time_ns) const { return format_percent(time_ns, total_ns()); }
  std::string seconds_or_blank(int64_t time_ns) const {
    return time_ns == 0 ? "" : report_.seconds(time_ns);
  }
  static std::string count_of(std::optional<int64_t> count) {
    return count ? format_count(*count) : kNotRecorded;
  }

  // The first `left_count` columns hold names, and the others numbers.
  void print_table(std::initializer_list<const char*> titles, size_t left_count, TextRows rows) {
    std::vector<TextPage::Column> columns;
    for (const char* title : titles) columns.push_back({title, columns.size() >= left_count});
    page_.table(columns, std::move(rows));
  }

  void print_cpus() {
    TextRows rows;
    for (const CpuStats& cpu : stats_.cpus) {
      TextPage::Row& row =
          rows.emplace_back(TextPage::Row{std::to_string(cpu.record->cpu), kNotRecorded});
      if (const std::optional<Timing>& idle = cpu.idle) {
        row = {row[0], report_.seconds(idle->total_ns), percent(idle->total_ns),
               format_count(idle->count)};
        if (idle->count != 0) {
          row.insert(row.end(), {report_.seconds(idle->average_ns()), report_.seconds(idle->max_ns),
                                 report_.moment_of_longest(*idle)});
          row.subjects[row.size() - 1] = {.time_ns = idle->longest_ns()};
        }
      }
      row.resize(7);
      row.push_back(seconds_or_blank(cpu.unknown_ns));
      const int64_t uncounted = cpu.record->drops_of_unknown_size;
      if (cpu.record->dropped_events + uncounted == 0) continue;
      row.push_back(format_count(cpu.record->dropped_events) +
                    (uncounted == 0 ? "" : " and " + format_counted(uncounted, "uncounted gap")));
    }
    if (rows.empty()) return;
    page_.heading("CPUS");
    print_table(
        {"cpu", "idle", "", "stretches", "average", "longest", "at", "unknown", "dropped events"},
        0, rows);
  }

  void print_tasks() {
    TextRows rows;
    for (const TaskStats& task : first_rows(stats_.tasks, report_.most_rows)) {
      const Thread& thread = profile_.threads[task.thread];
      TextPage::Row row{thread.name, report_.origin_file(thread.process).value_or(""),
                        std::to_string(thread.tid), report_.seconds(task.run_ns),
                        percent(task.run_ns)};
      for (const std::optional<Timing>& timing : task.timings) {
        row.push_back(timing ? report_.seconds(timing->total_ns) : "");
      }
      row.push_back(seconds_or_blank(task.unknown_ns));
      row.push_back(task.faults ? format_count(*task.faults) : "");
      row.subjects[0] = {{task.thread}};
      rows.push_back(std::move(row));
    }
    page_.heading("TASKS");
    print_table({"name", "origin", "tid", "run", "", "wakeup", "preempted", "blocked", "sleeping",
                 "other", "unknown", "faults"},
                2, rows);
    page_.rows_left_out(stats_.tasks.size() - rows.size());
  }

  void print_processes() {
    TextRows rows;
    for (const ProcessStats& totals : first_rows(stats_.processes, report_.most_rows)) {
      const Process& process = profile_.processes[totals.process];
      rows.push_back({process.name, report_.origin_file(totals.process).value_or(""),
                      std::to_string(process.pid), format_count(totals.thread_count),
                      report_.seconds(totals.run_ns), report_.seconds(totals.runnable_ns),
                      count_of(totals.faults),
                      process.peak_resident_bytes ? format_bytes(*process.peak_resident_bytes)
                                                  : kNotRecorded});
    }
    page_.heading("PROCESSES");
    print_table({"name", "origin", "pid", "threads", "run", "for a CPU", "faults", "peak RSS"}, 2,
                rows);
    page_.rows_left_out(stats_.processes.size() - rows.size());
  }

  void print_tasks_by_cpu() {
    constexpr size_t kMostTasksForEachCpu = 5;
    const size_t most_rows = report_.most_rows == SIZE_MAX
                                 ? SIZE_MAX
                                 : std::min(report_.most_rows, kMostTasksForEachCpu);
    TextRows rows;
    for (const CpuStats& cpu : stats_.cpus) {
      std::string label = fmt::format("CPU {}", cpu.record->cpu);
      for (const auto& [thread, run_ns] : first_rows(cpu.run_ns_by_task, most_rows)) {
        rows.push_back({std::exchange(label, ""), report_.task_name(thread),
                        report_.seconds(run_ns), percent(run_ns)});
      }
    }
    if (rows.empty()) return;
    page_.heading("TASKS ON EACH CPU");
    print_table({"", "", "run", ""}, 2, rows);
  }

  std::string list_wakers(const std::vector<std::pair<ThreadId, int64_t>>& wakers) const {
    std::vector<std::string> parts;
    for (const auto& [waker, count] : first_rows(wakers, kMostWakers)) {
      parts.push_back(
          fmt::format("{} {}", report_.task_name(waker), format_counted(count, "time")));
    }
    return absl::StrJoin(parts, ", ");
  }

  void print_wakeups() {
    const auto bar_width = static_cast<int64_t>(std::min<size_t>(page_.width() / 3, 40));
    if (!stats_.wakeups || stats_.wakeups->count == 0) return;
    page_.heading("WAKEUP LATENCY");
    print_timings({timing_row("all tasks", stats_.wakeups)});
    page_.line();
    int64_t largest = 0;
    for (const auto& bucket : stats_.wakeup_histogram) largest = std::max(largest, bucket.second);
    TextRows rows;
    for (int64_t bound_ns = stats_.wakeup_histogram.begin()->first;
         bound_ns <= stats_.wakeup_histogram.rbegin()->first; bound_ns *= 2) {
      const auto bucket = stats_.wakeup_histogram.find(bound_ns);
      const int64_t count = bucket == stats_.wakeup_histogram.end() ? 0 : bucket->second;
      rows.push_back({fmt::format("under {} us", format_count(bound_ns / kNsPerUs)),
                      format_count(count),
                      std::string((count * bar_width + largest - 1) / largest, '#')});
    }
    page_.table({figures(), figures(), {}}, rows);
    if (!stats_.wakers.empty()) page_.line("  top wakers: " + list_wakers(stats_.wakers));
  }

  TextPage::Row timing_row(std::string_view name, const std::optional<Timing>& timing) const {
    if (!timing) return {std::string(name), kNotRecorded};
    TextPage::Row row{std::string(name), format_count(timing->count)};
    for (const int64_t time_ns :
         {timing->total_ns, timing->average_ns(), timing->p50_ns, timing->p99_ns, timing->max_ns}) {
      row.push_back(report_.seconds(time_ns));
    }
    row.push_back(report_.moment_of_longest(*timing));
    return row;
  }

  void print_timings(TextRows rows) {
    print_table({"", "count", "total", "average", "median", "99%", "longest", "at"}, 1,
                std::move(rows));
  }

  void print_task(const TaskStats& task) {
    std::string faults = "faults " + count_of(task.faults);
    if (task.major_faults) {
      faults += fmt::format(" ({} major, {} minor)", format_count(*task.major_faults),
                            format_count(*task.faults - *task.major_faults));
    }
    const std::string migrations =
        task.migrations ? format_counted(*task.migrations, "migration") : "migrations not recorded";
    page_.heading(fmt::format("{}  run {}  {}  {}", report_.task_name(task.thread),
                              report_.seconds(task.run_ns), migrations, faults));
    TextRows rows;
    for (size_t i = 0; i < task.timings.size(); ++i) {
      if (!task.timings[i] || task.timings[i]->count != 0) {
        rows.push_back(timing_row(kReportedStateNames[i], task.timings[i]));
      }
    }
    print_timings(rows);
    if (!task.wakers.empty()) page_.line("  woken by " + list_wakers(task.wakers));
    if (task.sleeps_ended_unseen != 0) {
      page_.line("  " + format_counted(task.sleeps_ended_unseen, "wake-up") + " not seen");
    }
    if (task.unknown_ns != 0) {
      page_.line(
          fmt::format("  events are missing for {} of its life", report_.seconds(task.unknown_ns)),
          Tone::kWarning);
    }
  }

  const ScheduleReport& report_;
  const Profile& profile_;
  const ScheduleStats& stats_;
  TextPage& page_;
};

}  // namespace

void add_schedule_findings(const ScheduleReport& report, TextPage& page) {
  const std::vector<ScheduleFinding> findings = schedule_findings(report);
  if (!findings.empty()) page.heading("FINDINGS");
  for (const auto& [sentence, subject] : findings) page.line_about(subject, "  " + sentence);
}

void add_schedule_overview(const ScheduleReport& report, TextPage& page) {
  SchedulePrinter(report, page).print(/*with_details=*/false);
}

void add_schedule_text(const ScheduleReport& report, TextPage& page) {
  SchedulePrinter(report, page).print(/*with_details=*/true);
}

}  // namespace sonde
