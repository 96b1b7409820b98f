#include <unistd.h>

#include <filesystem>
#include <future>

#include "analysis/blind_spots.h"
#include "analysis/fractions.h"
#include "base/blocked_signals.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/limit_syntax.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/output_name.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "passes/time_cut.h"
#include "report/diff_wording.h"
#include "report/flame/flame_graphs.h"
#include "report/html/html_diff.h"
#include "session/profile_input.h"
#include "session/run_series.h"
#include "store/firefox_writer.h"

namespace sonde {
namespace {

constexpr int kLimitExceededStatus = 3;
constexpr std::string_view kTwoFilesNeeded =
    "two files are needed, BEFORE and AFTER; only hard limits, and folded stacks with two counts, "
    "do with one";

void declare_diff_output(VerbParser& parser, DiffOptions& options, bool& as_json,
                         bool& as_markdown) {
  parser.section("Output");
  parser.choice("-f,--format", "FORMAT", {"text", "json", "markdown", "svg", "html"},
                "text (default), json, markdown, html, or svg for\n"
                "a flame graph; -o picks it by the name's ending",
                [&](size_t index) { options.format = static_cast<DiffOptions::Format>(index); });
  parser.flag("--json", as_json, "The same as --format json");
  declare_output_path(parser, options.output_path);
  parser.value("--top", "N", "Rows to show (default 15; 0 or --json: all)",
               [&](const std::string& text) { options.most_rows = parse_count(text, 0); });
  parser.rare_options();
  parser.flag("--markdown", as_markdown, "The same as --format markdown");
  parser.choice("--by", "", {"function", "site"}, "A site includes the libraries that it calls",
                [&](size_t index) { options.blame = static_cast<Blame>(index); });
}

DiffOptions::Format diff_format_by_extension(std::string_view path) {
  using enum DiffOptions::Format;
  const DiffOptions::Format format = format_by_extension(
      path, kText,
      {{".json", kJson}, {".md", kMarkdown}, {".svg", kSvg}, {".html", kHtml}, {".htm", kHtml}});
  if (const std::string_view promised = format_promised_by(path);
      format == kText && !promised.empty()) {
    throw UsageError(fmt::format(
        "{} would be text, and not {}; end it in .html, .md, .svg or .json, or give --format", path,
        promised));
  }
  return format;
}

void check_diff_inputs(const VerbParser& parser, const DiffOptions& options) {
  const std::vector<std::string>& paths = options.operands;
  if (options.budget_ns || parser.was_given("--max-runs") || parser.was_given("--save-profiles")) {
    parser.fail_usage("--budget, --max-runs and --save-profiles need --run");
  }
  if (paths.size() > 2) parser.fail_usage(fmt::format("\"{}\" is one file too many", paths[2]));
  if (paths.empty()) parser.fail_usage(std::string(kTwoFilesNeeded));
  if (std::ranges::count(paths, "-") == 2) parser.fail_usage("only one file can be stdin");
}

// No message repeats a command, which may hold a secret.
void check_diff_commands(const VerbParser& parser, const DiffOptions& options) {
  if (options.operands.size() != 2) {
    parser.fail_usage("--run takes two commands, each in quotes if it has arguments");
  }
  for (const std::string& command : options.operands) {
    if (trim(command).empty()) parser.fail_usage("a command is empty");
  }
  const Filter& filter = options.reading.filter;
  if (filter.from_ns || filter.to_ns || !filter.origins.empty() ||
      !options.reading.spans.is_empty()) {
    parser.fail_usage("--run compares whole runs, and takes no --from, --to, --span or --origin");
  }
}

void declare_diff_limits(VerbParser& parser, DiffOptions& options) {
  parser.section("Limits");
  parser.value("-l,--limit", "METRIC[@FUNCTION]=BOUND",
               "Fail if it grew by over N% or +N, or is over N.\n"
               "A metric is a weight, elapsed, peak-rss, @default,\n"
               "@all, or one of DHAT's: tb, tbk, gb, gbk, eb...",
               [&](const std::string& text) { parse_limits(text, options.limits); });
  parser.flag("--run", options.runs_commands, "Run two commands in turn, until that is decided");
  parser.value(
      "--budget", "SECONDS", "Start no round after this long (default 60)",
      [&](const std::string& text) { options.budget_ns = parse_duration_ns(text, false); });
  parser.flag("-i,--ignore-exit-code", options.ignore_exit_code,
              "Check even if the program failed");
  parser.rare_options();
  parser.flag("--ignore-uncounted", options.ignore_uncounted,
              "Check even if AFTER counted less of the program,\n"
              "or lacks a function that has a limit");
  parser.value("--max-runs", "N", "With --run, judge by at most N runs of each",
               [&](const std::string& text) { options.most_runs = parse_count(text, 1); });
  parser.text("--save-profiles", "DIR", options.profile_directory,
              "With --run, keep what was recorded here");
}

DiffOptions parse_diff(const std::vector<std::string>& arguments) {
  VerbParser parser(
      "diff",
      "Usage: sonde diff [OPTIONS] BEFORE AFTER\n"
      "       sonde diff [OPTIONS] --run BEFORE_COMMAND AFTER_COMMAND\n\n"
      "Prints what changed. Exits with 3 if a limit is exceeded, and 1 if that is open.",
      "  sonde diff --run './old big.json' './new big.json' --limit cpu=5%\n"
      "  sonde diff old.json.gz new.json.gz -l peak=+1MB,leaked=0%,blocks@parse=5000\n");
  DiffOptions options;
  declare_diff_limits(parser, options);
  bool as_json = false;
  bool as_markdown = false;
  declare_diff_output(parser, options, as_json, as_markdown);
  declare_reading_options(parser, options.reading);
  options.operands = parser.parse(arguments);
  if (as_json + as_markdown + options.format.has_value() > 1) {
    parser.fail_usage("give only one of --json, --markdown and --format");
  }
  if (as_json) options.format = DiffOptions::Format::kJson;
  if (as_markdown) options.format = DiffOptions::Format::kMarkdown;
  if (!options.format) options.format = diff_format_by_extension(options.output_path);
  check_time_range(parser, options.reading.filter);
  options.runs_commands ? check_diff_commands(parser, options) : check_diff_inputs(parser, options);
  return options;
}

// A program that dies early uses little time and memory, and would pass every limit.
void refuse_new_failure(const Sides& sides) {
  const auto status_of = [](const Repeats& side) {
    return side.profile().recording.outcome.value_or(Outcome()).shell_status();
  };
  const int status = status_of(sides[1]);
  if (status == 0 || (!is_alone(sides) && status == status_of(sides[0]))) return;
  fail(
      "cannot check the limits: in {} the program ended with status {}; --ignore-exit-code "
      "checks them anyway",
      sides[1].file(), status);
}

// The table explains the first of the limits that fared worst.
std::string weight_to_show(const DiffOptions& options, const std::vector<Verdict>& verdicts) {
  if (!options.reading.weight.empty() || verdicts.empty()) return options.reading.weight;
  const Verdict& shown = *std::ranges::max_element(verdicts, {}, &Verdict::result);
  return std::string(find_metric(shown.limit.metric).weight);
}

void write_diff(const DiffReport& report, const DiffOptions& options) {
  using enum DiffOptions::Format;
  constexpr size_t kWidthOfFile = 120;
  OutputFile out(options.output_path);
  if (options.format == kJson) {
    write_diff_json(report, out);
  } else if (options.format == kSvg) {
    write_flame_svg(make_diff_flame_graph(report), out);
  } else if (options.format == kHtml) {
    write_diff_html(report, out);
  } else if (options.format == kMarkdown) {
    out.write(diff_as_markdown(report));
  } else {
    TextPage page(OutputFile::is_stdout(options.output_path) ? text_style_for(STDOUT_FILENO)
                                                             : TextStyle{.width = kWidthOfFile});
    add_diff_text(report, page);
    out.write(page.text());
  }
  out.commit();
}

// False if the reader left early, as `head` does. SIGPIPE must not hide the verdict's status.
bool write_diff_to_any_reader(const DiffReport& report, const DiffOptions& options) {
  std::optional<BlockedSignals> broken_pipe;
  if (!report.verdicts.empty()) broken_pipe.emplace(SIGPIPE);
  try {
    write_diff(report, options);
  } catch (const Error&) {
    if (!broken_pipe || !broken_pipe->is_any_pending()) throw;
    broken_pipe->discard_pending();
    return false;
  }
  return true;
}

// Returns the exit status.
int explain_and_print(DiffReport report, const DiffOptions& options) {
  constexpr size_t kDefaultChangeRows = 15;
  using enum Verdict::Result;
  if (!is_alone(report.sides)) {
    report.diff = diff_profiles(report.sides, weight_to_show(options, report.verdicts),
                                options.reading.inlined, options.blame);
  }
  report.most_rows = row_limit(options.most_rows, options.format == DiffOptions::Format::kJson,
                               kDefaultChangeRows);
  const bool was_read = write_diff_to_any_reader(report, options);
  if (!was_read || options.format != DiffOptions::Format::kText ||
      !OutputFile::is_stdout(options.output_path)) {
    for (const std::string& warning : report.warnings()) print_note(warning);
    for (const Verdict& verdict : report.verdicts) {
      if (verdict.result == kPassed) continue;
      print_note((verdict.result == kFailed ? "limit exceeded: " : "limit undecided: ") +
                 describe_verdict(verdict));
    }
  }
  if (report.result() == kPassed) return 0;
  return report.result() == kFailed ? kLimitExceededStatus : kFailureStatus;
}

struct NamedProfile {
  Profile profile;
  std::string name;
};

NamedProfile read_side(ProfileInput& input, const DiffOptions& options) {
  const ReadingOptions& reading = options.reading;
  input.refuse_to_replace(options.output_path);
  NamedProfile side{input.read(input.make_finder(reading.symbols), reading.ingest), input.name()};
  cut_to_spans(side.profile, reading.spans);
  return side;
}

int compare_sides(NamedProfile& before, NamedProfile& after, const DiffOptions& options) {
  match_fractions(before.profile, after.profile);
  const Sides sides =
      pair_up(before.profile, before.name, after.profile, after.name, options.reading.filter);
  if (!options.limits.empty() && !options.ignore_exit_code) refuse_new_failure(sides);
  const std::vector<Verdict> verdicts =
      check_limits(sides, options.limits, options.ignore_uncounted);
  if (!options.ignore_uncounted) refuse_new_blind_spots(sides, verdicts);
  return explain_and_print({sides, {}, verdicts}, options);
}

int diff_one_file(ProfileInput& input, const DiffOptions& options) {
  input.refuse_to_replace(options.output_path);
  if (std::optional<std::array<Profile, 2>> both = input.read_before_and_after()) {
    NamedProfile before{std::move((*both)[0]), input.name() + ", first count"};
    NamedProfile after{std::move((*both)[1]), input.name() + ", second count"};
    return compare_sides(before, after, options);
  }
  if (options.limits.empty() || options.format == DiffOptions::Format::kSvg ||
      std::ranges::any_of(options.limits, &Limit::needs_baseline)) {
    throw UsageError(fmt::format("{}; see `sonde diff --help`", kTwoFilesNeeded));
  }
  NamedProfile only = read_side(input, options);
  return compare_sides(only, only, options);
}

int diff_files(const DiffOptions& options) {
  ProfileInput first(options.operands[0], terminal());
  if (options.operands.size() == 1) return diff_one_file(first, options);
  const auto read_after = [&] {
    ProfileInput second(options.operands[1], terminal());
    return read_side(second, options);
  };
  // Two files are read at once. A pipe waits: its writer may be stuck until BEFORE is read.
  std::future<NamedProfile> after = open_regular_file(options.operands[1])
                                        ? std::async(read_after)
                                        : std::async(std::launch::deferred, read_after);
  NamedProfile before = read_side(first, options);
  NamedProfile later = after.get();
  return compare_sides(before, later, options);
}

std::string path_to_save(const DiffOptions& options, const RunSeries& series, size_t side) {
  return fmt::format("{}/{}-{}.json.gz", options.profile_directory, side == 0 ? "before" : "after",
                     series.is_of_heap() ? "heap" : "cpu");
}

void prepare_to_save(const DiffOptions& options, const RunSeries& series) {
  std::error_code error;
  std::filesystem::create_directories(options.profile_directory, error);
  if (error) fail("cannot make {}: {}", options.profile_directory, error.message());
  OutputFile::check_writable(path_to_save(options, series, 0));
}

// The verdicts are in the order in which the limits were given.
DiffReport report_of_series(const DiffOptions& options, std::vector<RunSeries*> series) {
  std::vector<Verdict> verdicts;
  for (const RunSeries* one : series) {
    verdicts.insert(verdicts.end(), one->verdicts().begin(), one->verdicts().end());
  }
  std::ranges::stable_sort(verdicts, {}, [&](const Verdict& verdict) {
    return std::ranges::find_if(options.limits, [&](const Limit& limit) {
      return limit.metric == verdict.limit.metric && limit.function == verdict.limit.function;
    });
  });
  if (series.size() == 1) return {series[0]->sides(), {}, verdicts};
  if (series[0]->is_of_heap() != find_metric(weight_to_show(options, verdicts)).is_of_heap()) {
    std::swap(series[0], series[1]);
  }
  return {.sides = series[0]->sides(), .verdicts = verdicts, .other_sides = &series[1]->sides()};
}

int diff_commands(const DiffOptions& options) {
  RunSeries cpu(options, false);
  RunSeries heap(options, true);
  std::vector<RunSeries*> series{&cpu, &heap};
  std::erase_if(series, [](const RunSeries* one) { return !one->is_needed(); });
  const bool saves = !options.profile_directory.empty();
  if (saves) prepare_to_save(options, *series[0]);
  const int signal = run_in_turn(options, terminal(), series);
  const int interrupted_status = Outcome{.signal = signal}.shell_status();
  if (std::ranges::count(series, size_t{0}, &RunSeries::round_count) != 0) {
    print_note("interrupted before there was anything to compare");
    return interrupted_status;
  }
  if (signal != 0) print_note("interrupted; this is what the runs so far show");
  const int status = explain_and_print(report_of_series(options, series), options);
  for (const RunSeries* one : series) {
    for (size_t side = 0; saves && side < 2; ++side) {
      save_profile(one->sides()[side].profile(), path_to_save(options, *one, side));
    }
  }
  return signal != 0 ? interrupted_status : status;
}

}  // namespace

int run_diff(const std::vector<std::string>& arguments) {
  const DiffOptions options = parse_diff(arguments);
  OutputFile::check_writable(options.output_path);
  return options.runs_commands ? diff_commands(options) : diff_files(options);
}

}  // namespace sonde
