#include <unistd.h>

#include <algorithm>

#include "analysis/function_names.h"
#include "base/text.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "passes/time_cut.h"
#include "report/profile_report.h"
#include "report/summary.h"
#include "session/profile_input.h"
#include "symbols/disassembler.h"
#include "symbols/module_symbols.h"

namespace sonde {
namespace {

constexpr size_t kDefaultRows = 30;
constexpr size_t kDefaultSpans = 10;
constexpr double kDefaultLeastPercent = 1;

struct ReportOptions {
  ReadingOptions reading;
  bool as_json = false;
  bool sorts_by_total = false;
  bool shows_summary = false;
  bool shows_tree = false;
  bool shows_threads = false;
  bool shows_processes = false;
  bool shows_slowest = false;
  bool shows_targets = false;
  std::string callers_of;
  std::string annotated;
  std::string ranking;
  bool splits_by_stack = false;
  bool shows_functions = false;
  std::optional<size_t> most_frames;
  std::optional<size_t> most_rows;
  std::optional<double> least_percent;

  bool asks_for_sites() const { return !ranking.empty() || splits_by_stack || most_frames; }
  bool has_other_view() const {
    return shows_functions || sorts_by_total || shows_tree || shows_threads || shows_processes ||
           shows_slowest || shows_targets || !callers_of.empty() || !annotated.empty();
  }
};

ReportOptions parse_report(const std::vector<std::string>& arguments) {
  VerbParser parser("report",
                    "Usage: sonde report [OPTIONS] FILE\n\n"
                    "Prints the hottest functions of a profile, or another view of it.",
                    "  sonde report profile.json.gz --tree\n"
                    "  sonde report profile.json.gz --callers malloc --thread worker\n"
                    "  sonde report perf.data --json\n");
  ReportOptions options;
  parser.section("Views");
  parser.flag("--summary", options.shows_summary, "What was printed after the recording");
  parser.flag("--tree", options.shows_tree, "The call tree, from the top down");
  parser.text("--callers", "FUNCTION", options.callers_of, "Who calls this function");
  parser.text("--annotate", "FUNCTION", options.annotated, "Its source lines and instructions");
  parser.flag("--threads", options.shows_threads, "Each thread, with its hottest functions");
  parser.flag("--processes", options.shows_processes,
              "The process tree, parallelism and critical path");
  parser.flag("--slowest", options.shows_slowest,
              "The slowest requests or turns, and their causes");
  parser.choice("--by", "", {"target"}, "Waits by file, socket, pipe or lock",
                [&](size_t /*index*/) { options.shows_targets = true; });
  parser.flag("--json", options.as_json, "Write JSON");
  parser.value("--top", "N", "Rows to show (default 30; 0 or --json: all)",
               [&](const std::string& text) { options.most_rows = parse_count(text, 0); });
  parser.rare_options();
  parser.value(
      "--min-percent", "PERCENT", "Hide smaller branches of a tree (default 1)",
      [&](const std::string& text) { options.least_percent = parse_number(text, 0, 100); });
  parser.choice("--sort", "", {"self", "total"}, "The order of functions (default self)",
                [&](size_t index) { options.sorts_by_total = index == 1; });
  parser.section("Views of a heap");
  std::vector<std::string> rankings = ranking_names();
  rankings.insert(rankings.end(), {"bytes", "leaked"});  // the names that --weight uses
  parser.choice("--rank", "RANKING", rankings,
                "total (default), blocks, peak, at-exit, levelled,\n"
                "growing, mapped, short-lived, tiny, reads, writes,\n"
                "never-read, never-written, low-access, high-access",
                [&](size_t index) {
                  const std::string& name = rankings[index];
                  options.ranking = name == "bytes" ? "total" : name == "leaked" ? "at-exit" : name;
                });
  parser.flag("--by-stack", options.splits_by_stack, "A site for each stack, not for each line");
  parser.rare_options();
  parser.flag("--functions", options.shows_functions, "List functions, not sites");
  parser.value("--depth", "N", "Frames to show (default 6; 0 or --json: all)",
               [&](const std::string& text) { options.most_frames = parse_count(text, 0); });
  parse_reading(parser, arguments, options.reading);
  const Filter& filter = options.reading.filter;
  std::string& weight = options.reading.weight;
  const bool chooses_stacks = !filter.functions.empty() || !filter.wait_kinds.empty();
  if (options.shows_summary &&
      (options.has_other_view() || options.asks_for_sites() || options.as_json ||
       options.most_rows || !weight.empty() || chooses_stacks)) {
    parser.fail_usage("--summary takes no other view, no weight and no --under");
  }
  if (options.shows_slowest && chooses_stacks) {
    parser.fail_usage("--slowest is of whole spans, and takes no --under or --waiting-for");
  }
  if (options.shows_targets && weight.empty()) weight = "wait";
  if (options.shows_targets && weight != "wait") {
    parser.fail_usage("only waits have targets, so --by target takes no other --weight");
  }
  const bool has_tree = options.shows_tree || !options.callers_of.empty();
  if (options.most_rows && (has_tree || !options.annotated.empty()) && !options.shows_threads &&
      !options.shows_processes && !options.as_json) {
    print_note("--top does nothing in this view; --min-percent shortens a tree.");
  }
  if (options.least_percent && !has_tree) {
    print_note("--min-percent does nothing without --tree or --callers.");
  }
  return options;
}

void add_disassembly(const Profile& profile, const Symbol& symbol, const FileFinder& finder,
                     Annotation::Code& code) {
  constexpr uint64_t kLongestFunctionBytes = 4 * kMiB;
  const SharedObject binary = find_module_binary(profile.modules[symbol.module], finder);
  if (!binary) fail("the binary was not found");
  const uint64_t size =
      std::max<uint64_t>(symbol.size_bytes, code.costs.rbegin()->first + 1 - symbol.start);
  const Disassembly listing =
      disassemble(*binary, {symbol.start, symbol.start + std::min(size, kLongestFunctionBytes)});
  std::vector<Annotation::Instruction> instructions;
  for (const Instruction& one : listing.instructions) {
    instructions.push_back({one.address, one.intel_text});
  }
  add_instructions(code, std::move(instructions), listing.end);
}

void add_texts(const Profile& profile, const FileFinder& finder, Annotation& annotation) {
  const ModuleId module = profile.functions[annotation.function].module;
  for (auto& [file, lines] : annotation.files) {
    const std::optional<std::string> text = read_source_file(
        module ? profile.modules[module] : Module(), std::string(profile.strings[file]), finder);
    if (text) add_source_text(lines, *text);
  }
  for (auto& [symbol, code] : annotation.code) {
    try {
      add_disassembly(profile, profile.symbols[symbol], finder, code);
    } catch (const Error& error) {
      code.problem = error.what();
    }
  }
}

void add_heap_report(const ReportOptions& options, Report& report) {
  constexpr size_t kDefaultSites = 10;
  constexpr size_t kDefaultFrames = 6;
  const Profile& profile = report.profile;
  const Filter& filter = options.reading.filter;
  const Ranking& ranking =
      options.ranking.empty() && profile.heap
          ? ranking_by(report.selection.weight.figure)
          : find_ranking(profile, options.ranking.empty() ? "total" : options.ranking);
  const HeapTotals totals = total_heap(profile, filter);
  report.heap = {
      totals, &ranking,
      rank_sites(profile, sites_by_stack(profile, filter, ranking.is_of_mappings()), ranking,
                 options.splits_by_stack ? SiteGrouping::kByStack : SiteGrouping::kByLine,
                 totals.time_ns),
      row_limit(options.most_rows, options.as_json, kDefaultSites),
      row_limit(options.most_frames, options.as_json, kDefaultFrames)};
  report.lists_sites = !options.has_other_view() || options.asks_for_sites();
}

Report make_report(const Profile& profile, const ReportOptions& options, const FileFinder& finder) {
  const ReadingOptions& reading = options.reading;
  const Inlined inlined = reading.inlined;
  Report report{profile,
                select_samples(profile, find_weight(profile, reading.weight), reading.filter)};
  report.filter = reading.filter;
  report.callers_of = options.callers_of;
  report.most_rows = row_limit(options.most_rows, options.as_json, kDefaultRows);
  report.least_percent = options.least_percent.value_or(options.as_json ? 0 : kDefaultLeastPercent);
  report.lists_threads =
      options.shows_threads || (profile.events.empty() && !profile.heap &&
                                !options.has_other_view());  // a trace has no functions
  if (options.shows_processes) report.processes.emplace(profile, report.selection, reading.filter);
  if (options.shows_targets) report.targets = total_by_target(profile, reading.filter);
  if (options.shows_slowest) {
    if (profile.heap) fail("a heap profile has no spans: it holds only sums for each stack");
    report.slowest = find_slowest(profile, {reading.filter, reading.spans});
    report.most_rows = row_limit(options.most_rows, options.as_json, kDefaultSpans);
  }
  if (profile.heap || options.asks_for_sites()) add_heap_report(options, report);

  CallTree tree = CallTree::top_down(profile, report.selection, inlined);
  report.functions = total_by_function(profile, tree);
  if (options.sorts_by_total) {
    std::ranges::stable_sort(report.functions, std::greater(),
                             [](const FunctionTotal& entry) { return entry.total.weight; });
  }
  if (!options.callers_of.empty()) {
    report.callers = CallTree::callers_of(tree, find_functions(profile, options.callers_of));
  }
  if (options.shows_tree) report.tree = std::move(tree);
  if (!options.annotated.empty()) {
    for (const FunctionId function : find_functions(profile, options.annotated)) {
      add_texts(
          profile, finder,
          report.annotations.emplace_back(annotate(profile, report.selection, function, inlined)));
    }
  }
  return report;
}

void check_spelling(const char* noun, const std::string& typed,
                    const std::vector<std::string>& known) {
  const auto has_it = [&](const std::string& name) { return contains(name, typed); };
  if (parse_integer<int32_t>(typed) || std::ranges::any_of(known, has_it)) return;
  const std::string suggestion = suggestion_for(typed, known);
  if (!suggestion.empty()) fail("no {} matches \"{}\"{}", noun, typed, suggestion);
}

// As people type them: without parameters, and with or without their scopes.
std::vector<std::string> typed_function_names(const Profile& profile) {
  std::vector<std::string> names;
  for (const FunctionId id : profile.functions.ids()) {
    std::string_view name = name_across_builds(profile.name_of(id));
    name = name.substr(0, name.find('(', name.rfind("(anonymous namespace)") + 1));
    names.emplace_back(name);
    for (size_t at = 0; (at = name.find("::")) < name.find('<');) {
      name.remove_prefix(at + 2);
      names.emplace_back(name.substr(0, name.find('<')));
    }
  }
  return names;
}

template <class Tasks>
std::vector<std::string> task_names(const Tasks& tasks) {
  std::vector<std::string> names;
  for (const auto& task : tasks) names.push_back(task.name);
  return names;
}

// Throws, with a suggestion, if the filter names a function, a thread or a process that the profile
// lacks, and the profile has one that is spelled nearly so.
void fail_if_misspelled(const Profile& profile, const Filter& filter) {
  for (const std::string& name : filter.functions) {
    if (match_functions(profile, name).functions.empty()) {
      check_spelling("function", name, typed_function_names(profile));
    }
  }
  if (is_folded(profile)) return;
  for (const std::string& name : filter.processes) {
    check_spelling("process", name, task_names(profile.processes));
  }
  for (const std::string& name : filter.threads) {
    check_spelling("thread", name, task_names(profile.threads));
  }
}

Report make_report_or_suggest(const Profile& profile, const ReportOptions& options,
                              const FileFinder& finder) {
  try {
    return make_report(profile, options, finder);
  } catch (const Error&) {
    Filter named = options.reading.filter;
    for (const std::string& function : {options.callers_of, options.annotated}) {
      if (!function.empty()) named.functions.push_back(function);
    }
    fail_if_misspelled(profile, named);
    throw;
  }
}

}  // namespace

int run_report(const std::vector<std::string>& arguments) {
  const ReportOptions options = parse_report(arguments);
  ProfileInput input(options.reading.input_path, terminal());
  const FileFinder finder = input.make_finder(options.reading.symbols);
  Profile profile = input.read(finder, options.reading.ingest);
  if (!options.shows_slowest) cut_to_spans(profile, options.reading.spans);
  TextPage page(text_style_for(STDOUT_FILENO));
  if (options.shows_summary) {
    cut_to_filter(profile, options.reading.filter);
    add_summary(profile, page);
    print_to_stdout(page.text());
    return 0;
  }
  const Report report = make_report_or_suggest(profile, options, finder);
  if (options.as_json) {
    if (!input.is_saved_profile()) print_notes(profile.diagnostics);
    StringWriter json;
    write_report_json(report, json);
    print_to_stdout(json.text);
  } else {
    add_report_text(report, page);
    print_to_stdout(page.text());
  }
  return 0;
}

}  // namespace sonde
