#include "analysis/rows.h"
#include "report/json_fields.h"
#include "report/schedule_report.h"

namespace sonde {
namespace {

class ScheduleJsonWriter {
 public:
  ScheduleJsonWriter(const ScheduleReport& report, Writer& out)
      : report_(report), profile_(report.profile), stats_(report.stats), json_(out) {}

  void write() {
    json_.object([&] {
      json_.field("duration_ns", stats_.window.end - stats_.window.begin);
      json_.field("start_ns", report_.clock_start_ns + stats_.window.begin);
      json_.field("dropped", profile_.diagnostics[Damage::kLostRecords]);
      json_.key("findings")
          .values(schedule_findings(report_), std::mem_fn(&ScheduleFinding::sentence));
      write_diagnostics(profile_.diagnostics, true, json_);
      json_.key("cpus").objects(stats_.cpus, [&](const CpuStats& cpu) { write_cpu(cpu); });
      json_.key("processes")
          .objects(first_rows(stats_.processes, report_.most_rows),
                   [&](const ProcessStats& process) { write_process(process); });
      json_.key("tasks").objects(first_rows(stats_.tasks, report_.most_rows),
                                 [&](const TaskStats& task) { write_task(task); });
      write_timing("wakeup", stats_.wakeups);
      write_if(stats_.wakeups.has_value(), "wakeup_histogram", [&] {
        json_.objects(stats_.wakeup_histogram, [&](const auto& bucket) {
          json_.field("below_ns", bucket.first);
          json_.field("count", bucket.second);
        });
      });
      write_wakers(stats_.wakers);
    });
    json_.finish();
  }

 private:
  template <class WriteValue>
  void write_if(bool was_recorded, std::string_view key, WriteValue write_value) {
    json_.key(key);
    was_recorded ? write_value() : json_.value(nullptr);
  }

  void write_timing(std::string_view key, const std::optional<Timing>& timing) {
    if (!timing) return json_.field(key, nullptr);
    const bool has_any = timing->count != 0;
    json_.key(key).object([&] {
      json_.field("count", timing->count);
      json_.field("total_ns", timing->total_ns);
      json_.field("max_ns", timing->max_ns);
      json_.field("max_at_ns", only_if(has_any, report_.clock_start_ns + timing->max_at_ns));
      json_.field("average_ns", only_if(has_any, timing->average_ns()));
      json_.field("p50_ns", only_if(has_any, timing->p50_ns));
      json_.field("p90_ns", only_if(has_any, timing->p90_ns));
      json_.field("p99_ns", only_if(has_any, timing->p99_ns));
    });
  }

  // Nulls stand for interrupts.
  void write_identity(ThreadId id) {
    write_if(bool(id), "tid", [&] { json_.value(profile_.threads[id].tid); });
    write_if(bool(id), "name", [&] { json_.value(profile_.threads[id].name); });
  }

  void write_amounts(const std::vector<std::pair<ThreadId, int64_t>>& amounts,
                     std::string_view key) {
    json_.objects(amounts, [&](const auto& entry) {
      write_identity(entry.first);
      json_.field(key, entry.second);
    });
  }

  void write_wakers(const std::vector<std::pair<ThreadId, int64_t>>& wakers) {
    write_if(profile_.coverage.wakeups, "wakers", [&] { write_amounts(wakers, "count"); });
  }

  void write_cpu(const CpuStats& cpu) {
    json_.field("cpu", cpu.record->cpu);
    write_if(cpu.idle.has_value(), "idle_ns", [&] { json_.value(cpu.idle->total_ns); });
    write_timing("idle", cpu.idle);
    json_.field("unknown_ns", only_if(cpu.idle.has_value(), cpu.unknown_ns));
    json_.field("dropped", cpu.record->dropped_events);
    json_.field("uncounted_gaps", cpu.record->drops_of_unknown_size);
    json_.key("tasks");
    write_amounts(cpu.run_ns_by_task, "run_ns");
  }

  void write_origin(ProcessId id) {
    if (const auto file = report_.origin_file(id)) json_.field("origin_file", *file);
  }

  void write_process(const ProcessStats& totals) {
    const Process& process = profile_.processes[totals.process];
    json_.field("pid", process.pid);
    json_.field("name", process.name);
    write_origin(totals.process);
    json_.field("peak_rss_bytes", process.peak_resident_bytes);
    json_.field("threads", totals.thread_count);
    json_.field("run_ns", totals.run_ns);
    json_.field("runnable_ns", totals.runnable_ns);
    json_.field("faults", totals.faults);
  }

  void write_task(const TaskStats& task) {
    write_identity(task.thread);
    json_.field("pid", profile_.processes[profile_.threads[task.thread].process].pid);
    write_origin(profile_.threads[task.thread].process);
    json_.field("lifetime_ns", task.lifetime_ns);
    json_.field("run_ns", task.run_ns);
    json_.field("unknown_ns", task.unknown_ns);
    json_.field("migrations", task.migrations);
    json_.field("faults", task.faults);
    json_.field("major_faults", task.major_faults);
    write_if(task.major_faults.has_value(), "minor_faults",
             [&] { json_.value(*task.faults - *task.major_faults); });
    for (size_t i = 0; i < task.timings.size(); ++i) {
      write_timing(kReportedStateNames[i], task.timings[i]);
    }
    write_wakers(task.wakers);
    json_.field("unseen_wakeups", only_if(profile_.coverage.wakeups, task.sleeps_ended_unseen));
  }

  const ScheduleReport& report_;
  const Profile& profile_;
  const ScheduleStats& stats_;
  JsonWriter json_;
};

}  // namespace

void write_schedule_json(const ScheduleReport& report, Writer& out) {
  ScheduleJsonWriter(report, out).write();
}

}  // namespace sonde
