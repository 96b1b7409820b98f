#include "cli/diff_options.h"

#include "base/text.h"
#include "cli/limit_syntax.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/output_extension.h"

namespace sonde {
namespace {

void declare_diff_output(VerbParser& parser, DiffOptions& options, bool& as_json,
                         bool& as_markdown) {
  parser.section("Output");
  parser.choice("-f,--format", "FORMAT", {"text", "json", "markdown", "svg"},
                "text (default), json, markdown, or svg for a flame\n"
                "graph; -o picks it by .json, .md or .svg",
                [&](size_t index) { options.format = static_cast<DiffOptions::Format>(index); });
  parser.flag("--json", as_json, "The same as --format json");
  parser.flag("--markdown", as_markdown, "The same as --format markdown");
  declare_output_path(parser, options.output_path);
  parser.choice("--by", "", {"function", "site"}, "A site includes the libraries that it calls",
                [&](size_t index) { options.blame = static_cast<Blame>(index); });
  parser.value("--top", "N", "Rows to show (default 15; 0 or --json: all)",
               [&](const std::string& text) { options.most_rows = parse_count(text, 0); });
}

DiffOptions::Format diff_format_by_extension(std::string_view path) {
  using enum DiffOptions::Format;
  const DiffOptions::Format format =
      format_by_extension(path, kText, {{".json", kJson}, {".md", kMarkdown}, {".svg", kSvg}});
  if (const std::string_view promised = format_promised_by(path);
      format == kText && !promised.empty()) {
    throw UsageError(
        fmt::format("{} would be text, and not {}; end it in .md, .svg or .json, or give --format",
                    path, promised));
  }
  return format;
}

void check_diff_inputs(const VerbParser& parser, const DiffOptions& options) {
  const std::vector<std::string>& paths = options.operands;
  if (options.budget_ns || parser.was_given("--max-runs") || parser.was_given("--save-profiles")) {
    parser.fail_usage("--budget, --max-runs and --save-profiles need --run");
  }
  if (paths.size() > 2) parser.fail_usage(fmt::format("\"{}\" is one file too many", paths[2]));
  const bool needs_baseline = options.limits.empty() ||
                              options.format == DiffOptions::Format::kSvg ||
                              std::ranges::any_of(options.limits, &Limit::needs_baseline);
  if (paths.size() < (needs_baseline ? 2 : 1)) {
    parser.fail_usage("two files are needed, BEFORE and AFTER; only hard limits do without BEFORE");
  }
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
  if (filter.from_ns || filter.to_ns || !filter.origins.empty()) {
    parser.fail_usage("--run compares whole runs, and takes no --from, --to or --origin");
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

}  // namespace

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
  options.operands = parser.parse(arguments, false);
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

}  // namespace sonde
