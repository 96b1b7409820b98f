#include <unistd.h>

#include "analysis/blind_spots.h"
#include "base/blocked_signals.h"
#include "base/output_file.h"
#include "cli/limit_syntax.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/output_extension.h"
#include "cli/profile_input.h"
#include "cli/symbol_places.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "cli/view_choices.h"
#include "report/diff_wording.h"
#include "report/flame/diff_flames.h"

namespace sonde {
namespace {

constexpr int kLimitExceededStatus = 3;

struct DiffOptions {
  enum class Format : uint8_t { kText, kJson, kMarkdown, kSvg };

  std::vector<std::string> input_paths;
  ReadingOptions reading;
  std::vector<Limit> limits;
  bool ignore_exit_code = false;
  bool ignore_uncounted = false;
  std::optional<Blame> blame;
  std::optional<Format> format;
  std::optional<size_t> most_rows;
  std::string output_path = "-";
};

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
  parser.choice("--by", "", {"function", "site"},
                "A site is the program's own function, with the\n"
                "libraries it calls (default for heaps and waits)",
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
  const std::vector<std::string>& paths = options.input_paths;
  if (paths.size() > 2) parser.fail_usage(fmt::format("\"{}\" is one file too many", paths[2]));
  const bool needs_baseline = options.limits.empty() ||
                              options.format == DiffOptions::Format::kSvg ||
                              std::ranges::any_of(options.limits, &Limit::needs_baseline);
  if (paths.size() < (needs_baseline ? 2 : 1)) {
    parser.fail_usage("two files are needed, BEFORE and AFTER; only hard limits do without BEFORE");
  }
  if (std::ranges::count(paths, "-") == 2) parser.fail_usage("only one file can be stdin");
}

DiffOptions parse_diff(const std::vector<std::string>& arguments) {
  VerbParser parser(
      "diff",
      "Usage: sonde diff [OPTIONS] BEFORE AFTER\n\n"
      "Prints what changed between two profiles. Exits with 3 if a limit is exceeded.",
      "  sonde diff main.json.gz branch.json.gz --limit cpu=5%\n"
      "  sonde diff old.json.gz new.json.gz -l peak=+1MB,leaked=0%,blocks@parse=5000\n"
      "  sonde diff old.json.gz new.json.gz -o change.svg\n");
  DiffOptions options;
  parser.section("Limits");
  parser.value("-l,--limit", "METRIC[@FUNCTION]=BOUND",
               "Fail if it grew by over N% or +N, plus the noise,\n"
               "or is over N. A metric is a weight, elapsed,\n"
               "peak-rss, @default, @all, or one of DHAT's: tb,\n"
               "tbk, gb, gbk, eb, ebk, rb, wb, tl, mb, mbk...",
               [&](const std::string& text) { parse_limits(text, options.limits); });
  parser.flag("-i,--ignore-exit-code", options.ignore_exit_code,
              "Check even if the program failed only in AFTER");
  parser.flag("--ignore-uncounted", options.ignore_uncounted,
              "Check even if AFTER counted less of the program");
  bool as_json = false;
  bool as_markdown = false;
  declare_diff_output(parser, options, as_json, as_markdown);
  declare_reading_options(parser, options.reading);
  options.input_paths = parser.parse(arguments, false);
  if (as_json + as_markdown + options.format.has_value() > 1) {
    parser.fail_usage("give only one of --json, --markdown and --format");
  }
  if (as_json) options.format = DiffOptions::Format::kJson;
  if (as_markdown) options.format = DiffOptions::Format::kMarkdown;
  if (!options.format) options.format = diff_format_by_extension(options.output_path);
  check_time_range(parser, options.reading.filter);
  check_diff_inputs(parser, options);
  return options;
}

// A program that dies early uses little of everything.
void refuse_new_failure(const Sides& sides) {
  const auto status_of = [](const Repeats& side) {
    return side.profile().recording.outcome.value_or(Outcome()).shell_status();
  };
  if (status_of(sides[1]) != 0 && (is_alone(sides) || status_of(sides[1]) != status_of(sides[0]))) {
    fail(
        "cannot check the limits: in {} the program ended with status {}; --ignore-exit-code "
        "checks them anyway",
        sides[1].file(), status_of(sides[1]));
  }
}

void refuse_new_blind_spots(const Sides& sides, const std::vector<Verdict>& verdicts) {
  for (const Verdict& verdict : verdicts) {
    const std::string reason = find_new_blind_spot(sides, verdict.limit);
    if (reason.empty()) continue;
    fail("cannot check the limit on {}: {} counted {}. {} --ignore-uncounted checks it anyway",
         verdict.limit.metric, sides[1].file(),
         is_alone(sides) ? "only a part" : "less than " + sides[0].file(), reason);
  }
}

// The table explains the limit that failed, or else the first.
std::string weight_to_show(const DiffOptions& options, const std::vector<Verdict>& verdicts) {
  if (!options.reading.weight.empty() || verdicts.empty()) return options.reading.weight;
  const auto failed = std::ranges::find(verdicts, Verdict::Result::kFailed, &Verdict::result);
  const Verdict& shown = failed == verdicts.end() ? verdicts[0] : *failed;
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

// False if the reader left early, as `head` does. That must not take the place of the verdict.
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

}  // namespace

int run_diff(const std::vector<std::string>& arguments) {
  constexpr size_t kDefaultChangeRows = 15;
  const DiffOptions options = parse_diff(arguments);
  const ReadingOptions& reading = options.reading;
  OutputFile::check_writable(options.output_path);
  std::vector<Profile> profiles;
  std::vector<std::string> names;
  for (const std::string& path : options.input_paths) {
    ProfileInput input(path);
    input.refuse_to_replace(options.output_path);
    profiles.push_back(input.read(make_file_finder(reading.symbols, path), reading.kept_arguments));
    names.push_back(input.name());
  }
  const Sides sides =
      pair_up(profiles.front(), names.front(), profiles.back(), names.back(), reading.filter);
  if (!options.limits.empty() && !options.ignore_exit_code) refuse_new_failure(sides);
  DiffReport report{sides, {}, check_limits(sides, options.limits)};
  if (!options.ignore_uncounted) refuse_new_blind_spots(sides, report.verdicts);
  if (profiles.size() == 2) {
    report.diff = diff_profiles(sides, weight_to_show(options, report.verdicts),
                                inlined_calls(reading), options.blame);
  }
  report.most_rows = row_limit(options.most_rows, options.format == DiffOptions::Format::kJson,
                               kDefaultChangeRows);
  const bool was_read = write_diff_to_any_reader(report, options);
  if (!was_read || options.format != DiffOptions::Format::kText ||
      !OutputFile::is_stdout(options.output_path)) {
    for (const std::string& warning : report.warnings()) print_note(warning);
    for (const Verdict& verdict : report.verdicts) {
      if (verdict.result == Verdict::Result::kFailed) {
        print_note("limit exceeded: " + describe_verdict(verdict));
      }
    }
  }
  return report.has_failed() ? kLimitExceededStatus : 0;
}

}  // namespace sonde
