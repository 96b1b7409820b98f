#include <unistd.h>

#include <algorithm>

#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "report/recording_text.h"
#include "report/schedule_report.h"
#include "session/profile_input.h"

namespace sonde {
namespace {

constexpr size_t kDefaultTaskRows = 15;

int64_t sort_figure(const TaskStats& task, std::string_view key, const Profile& profile) {
  for (size_t i = 0; i < task.timings.size(); ++i) {
    if (key == kReportedStateNames[i]) return task.timings[i].value_or(Timing()).total_ns;
  }
  if (key == "max-wakeup") return task.timing_or_zeros(RunState::kWoken).max_ns;
  if (key == "faults") return task.faults.value_or(0);
  if (key == "migrations") return task.migrations.value_or(0);
  return key == "tid" ? -int64_t{profile.threads[task.thread].tid} : task.run_ns;
}

std::string default_file_to_analyze() {
  for (const char* usual : {"trace.dat", "profile.json.gz"}) {
    if (access(usual, F_OK) == 0) return usual;
  }
  fail("no file was given, and neither trace.dat nor profile.json.gz is here");
}

}  // namespace

int run_analyze(const std::vector<std::string>& arguments) {
  VerbParser parser(
      "analyze",
      "Usage: sonde analyze [OPTIONS] [FILE]\n\n"
      "Prints run time, waits, latency, faults and memory for each task and CPU, from\n"
      "a profile, a perf.data or a trace. The default is trace.dat, or else\n"
      "profile.json.gz.",
      "  sonde analyze profile.json.gz\n"
      "  sonde analyze -i trace.dat --sort max-wakeup --top 5\n");
  ImportOptions importing;
  IngestOptions ingest{.schedule_only = true};  // samples and stacks take most of the time to read
  Filter filter;
  std::string sort_key = "run";
  std::optional<size_t> most_rows;
  bool shows_nanoseconds = false;
  bool as_json = false;
  std::vector<std::string> files;
  parser.section("Input");
  parser.list("-i,--input", "FILE", files, "The same as giving FILE");
  declare_instance_option(parser, importing.instance);
  declare_filter_options(parser, filter);
  parser.section("Output");
  parser.flag("--json", as_json, "Write JSON");
  parser.flag("-t,--nanoseconds", shows_nanoseconds, "Print nanoseconds, not microseconds");
  const std::vector<std::string> keys = {"run",        "wakeup", "preempted",  "blocked",
                                         "sleeping",   "other",  "max-wakeup", "faults",
                                         "migrations", "tid"};
  parser.choice("--sort", "KEY", keys, "run, a state, max-wakeup, faults, migrations, tid",
                [&](size_t index) { sort_key = keys[index]; });
  parser.value("--top", "N", "Tasks to show (default 15; 0 or --json: all)",
               [&](const std::string& text) { most_rows = parse_count(text, 0); });
  parser.rare_options();
  declare_argument_options(parser, ingest.kept_arguments);
  for (const std::string& operand : parser.parse(arguments)) files.push_back(operand);
  const std::string path = files.empty() ? default_file_to_analyze() : parser.only_file(files);
  check_time_range(parser, filter);

  const Profile profile = ProfileInput(path, terminal()).read(FileFinder({}), ingest, importing);
  // The text report lists damage, but nobody may read JSON or a pipe. Damage may also explain the
  // error that follows when a truncated file has no scheduler events.
  if (as_json || !isatty(STDOUT_FILENO) || !profile.coverage.switches) {
    for (const std::string& line : describe_damage(profile.diagnostics)) print_note(line);
  }
  ScheduleReport report{profile, analyze_schedule(profile, filter)};
  report.most_rows = row_limit(most_rows, as_json, kDefaultTaskRows);
  report.shows_nanoseconds = shows_nanoseconds;
  std::ranges::stable_sort(report.stats.tasks, std::greater(), [&](const TaskStats& task) {
    return sort_figure(task, sort_key, profile);
  });
  if (as_json) {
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
