#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/profile_input.h"
#include "cli/terminal.h"
#include "format/schedule_report.h"
#include "format/units.h"

namespace sonde {
namespace {

constexpr size_t kDefaultTaskRows = 15;

int64_t sort_figure(const TaskStats& task, std::string_view key, const Profile& profile) {
  for (size_t i = 0; i < task.timings.size(); ++i) {
    if (key == kReportedStateNames[i]) return task.timings[i].value_or(Timing()).total_ns;
  }
  if (key == "max-wakeup") return task.timing(RunState::kWoken).value_or(Timing()).max_ns;
  if (key == "faults") return task.faults.value_or(0);
  if (key == "migrations") return task.migrations.value_or(0);
  return key == "tid" ? -int64_t{profile.threads[task.thread].tid} : task.run_ns;
}

void print_warnings(const Diagnostics& diagnostics) {
  for (const DamageKind& kind : kDamageKinds) {
    if (const auto count = static_cast<int64_t>(diagnostics[kind.damage])) {
      print_note(fmt::format("{} {}", format_count(count), kind.explanation));
    }
  }
  print_notes(diagnostics);
}

}  // namespace

int run(const AnalyzeOptions& options) {
  const Profile profile = ProfileInput(options.input_path).read_schedule(options.instance);
  // The text ends with these, but nobody may be reading that. And a cut file may have lost its
  // scheduler events, which the error alone would not say.
  if (options.as_json || !isatty(STDOUT_FILENO) || !profile.coverage.switches) {
    print_warnings(profile.diagnostics);
  }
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
