#include <unistd.h>

#include <algorithm>

#include "cli/profile_input.h"
#include "cli/terminal.h"
#include "format/schedule_report.h"

namespace sonde {
namespace {

constexpr size_t kDefaultTaskRows = 15;

int64_t sort_figure(const TaskStats& task, std::string_view key, const Profile& profile) {
  for (size_t i = 0; i < task.timings.size(); ++i) {
    if (key == kReportedStateNames[i]) return task.timings[i].value_or(Timing()).total_ns;
  }
  if (key == "max-wakeup") return task.timing(RunState::kWoken).value_or(Timing()).max_ns;
  if (key == "faults") return task.faults.value_or(0);
  if (key == "migrations") return task.migrations;
  return key == "tid" ? -int64_t{profile.threads[task.thread].tid} : task.run_ns;
}

}  // namespace

int run(const AnalyzeOptions& options) {
  const Profile profile = ProfileInput(options.input_path).read_schedule(options.instance);
  // A cut trace may have lost its scheduler events, and the error alone would not say so.
  if (options.as_json || !profile.coverage.switches) print_notes(profile.diagnostics);
  ScheduleReport report{profile, analyze_schedule(profile, options.filter)};
  const size_t rows = options.most_rows.value_or(options.as_json ? 0 : kDefaultTaskRows);
  report.most_rows = rows == 0 ? SIZE_MAX : rows;
  report.shows_nanoseconds = options.shows_nanoseconds;
  std::ranges::stable_sort(report.stats.tasks, std::greater(), [&](const TaskStats& task) {
    return sort_figure(task, options.sort_key, profile);
  });
  if (options.as_json) {
    StringWriter json;
    write_schedule_json(report, json);
    print_to_stdout(json.text);
  } else {
    TextPage page(text_style_for(STDOUT_FILENO));
    add_schedule_text(report, page);
    print_to_stdout(page.text());
  }
  return 0;
}

}  // namespace sonde
