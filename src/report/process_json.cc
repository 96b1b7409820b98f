#include <fmt/format.h>

#include "analysis/wait_kinds.h"
#include "report/json_fields.h"
#include "report/process_report.h"

namespace sonde {
namespace {

std::optional<int64_t> if_timed(const ProcessReport& report, int64_t time_ns) {
  return only_if(report.profile.recording.duration_ns != 0, time_ns);
}

void write_job(const ProcessReport& report, const Job& job, JsonWriter& json) {
  json.field("pid", report.profile.known_pid(job.process));
  json.field("name", job.program);
  if (job.arguments.empty()) return json.field("arguments", nullptr);
  json.key("arguments").values(job.arguments, std::identity());
}

void write_jobs(const ProcessReport& report, JsonWriter& json) {
  json.key("processes").array([&] {
    report.tree.walk([&](JobId id, size_t depth) {
      const Job& job = report.tree.jobs[id];
      json.object([&] {
        json.field("id", id);
        json.field("parent", job.parent);
        json.field("depth", depth);
        write_job(report, job, json);
        json.field("follows_exec", job.follows_exec);
        json.field("start_ns", if_timed(report, job.span_ns.begin));
        json.field("wall_ns", if_timed(report, job.wall_ns()));
        json.field("cpu_ns", job.cpu_ns);
        json.key("total").literal(in_output_unit(report.weight, job.weight));
        json.field("peak_rss_bytes", report.profile.processes[job.process].peak_resident_bytes);
      });
      return true;
    });
  });
}

void write_parallelism(const ProcessReport& report, JsonWriter& json) {
  constexpr size_t kSliceCount = 100;
  if (!report.parallelism) return json.field("parallelism", nullptr);
  json.key("parallelism").object([&] {
    json.field("start_ns", report.span_ns.begin);
    json.field("wall_ns", report.span_ns.size());
    json.field("cpu_ns", report.parallelism->cpu_ns_in(report.span_ns));
    json.key("ns_by_busy_cpus")
        .values(report.parallelism->ns_by_level(report.span_ns), std::identity());
    json.key("busy_cpus").array([&] {
      for (const double average : report.parallelism->by_slice(report.span_ns, kSliceCount)) {
        json.literal(fmt::format("{:.3f}", average));
      }
    });
  });
}

}  // namespace

void write_process_json(const ProcessReport& report, JsonWriter& json) {
  write_jobs(report, json);
  json.key("executables").objects(report.programs, [&](const ProgramTotal& total) {
    json.field("name", total.program);
    json.field("count", total.count);
    json.field("wall_ns", if_timed(report, total.wall_ns));
    json.field("cpu_ns", total.cpu_ns);
    json.key("total").literal(in_output_unit(report.weight, total.weight));
    json.field("peak_rss_bytes", total.peak_resident_bytes);
  });
  write_parallelism(report, json);
  json.key("critical_path").objects(report.path, [&](const PathStep& step) {
    json.field("process", step.job);
    write_job(report, report.tree.jobs[step.job], json);
    json.field("start_ns", step.span_ns.begin);
    json.field("wall_ns", step.wall_ns());
    json.field("cpu_ns", step.cpu_ns);
    json.field("other_cpu_ns", step.other_cpu_ns);
    json.field("started_last", step.started_last);
    json.field("wait", step.wait ? std::optional(wait_kind_key(*step.wait)) : std::nullopt);
  });
}

}  // namespace sonde
