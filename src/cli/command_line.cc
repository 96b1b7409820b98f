#include "analysis/heap_sites.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/option_values.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "cli/verb_parser.h"

namespace sonde {
namespace {

constexpr std::string_view kOverview =
    R"(sonde shows where a program's time and memory go.

Usage: sonde COMMAND [OPTIONS]

  record   Run a program, or attach to one, and profile it
  heap     Run a program, and count its allocations
  cc       Compile so that `heap` can count reads and writes
  report   Print where the time or the memory went
  analyze  Print what the scheduler did with each task and CPU
  load     Open a profile in the Firefox Profiler
  import   Convert a perf.data, a trace.dat or a DHAT file to a profile
  export   Write a profile for other tools
  doctor   Say what this machine allows, and how to get more

Start with:  sonde record ./my-program its-arguments
Run `sonde COMMAND --help` for the options of a command.
)";

constexpr const char* kOnlyOnWindows = "it has a meaning only on Windows";

void declare_symbol_options(VerbParser& parser, SymbolOptions& options) {
  parser.section("Symbols");
  parser.list("--symbol-dir", "DIR", options.directories,
              "Also look here for binaries and debug files");
  parser.list("--simpleperf-binary-cache", "DIR", options.directories,
              "The same, in simpleperf's layout");
  parser.flag("--debuginfod", options.use_debuginfod,
              "Fetch missing debug files from $DEBUGINFOD_URLS");
  parser.list("--breakpad-symbol-dir", "DIR", options.breakpad_directories,
              "Look here for .sym files");
  parser.list("--breakpad-symbol-server", "URL", options.breakpad_servers,
              "Fetch .sym files from here");
  parser.text("--breakpad-symbol-cache", "DIR", options.breakpad_cache,
              "Keep fetched .sym files here");
  parser.inert("--windows-symbol-server", true, kOnlyOnWindows);
  parser.inert("--windows-symbol-cache", true, kOnlyOnWindows);
}

void declare_server_options(VerbParser& parser, ServerOptions& options) {
  parser.section("Viewer");
  parser.flag("-n,--no-open", options.prints_url_only,
              "Print the viewer's URL, and open no browser");
  parser.value("-P,--port", "PORT", "3000+ is the first free one from 3000 (default)",
               [&](const std::string& text) { parse_port_range(text, options); });
  parser.value("--address", "IP", "Listen here (default 127.0.0.1)",
               [&](const std::string& text) { options.address = parse_ip_address(text); });
  parser.flag("-v,--verbose", options.is_verbose, "Log each request to the server");
}

void declare_output_options(VerbParser& parser, MakingOptions& options) {
  IngestOptions& ingest = options.ingest;
  parser.section("Output");
  parser.text("-o,--output", "FILE", options.output_path, "Default profile.json.gz; - is stdout");
  parser.flag("-s,--save-only", options.save_only, "Save and exit, without serving to the viewer");
  parser.text("--profile-name", "NAME", options.profile_name, "The name that the viewer shows");
  parser.section("Tracks");
  parser.value("--include-args", "[=N]", "Add up to N arguments to process names",
               [&](const std::string& text) { ingest.arguments_in_name = parse_count(text, 0); });
  parser.flag("--reuse-threads", ingest.reuse_threads,
              "Put tasks of one name on one track, in turn");
}

void declare_making_options(VerbParser& parser, MakingOptions& options) {
  IngestOptions& ingest = options.ingest;
  declare_output_options(parser, options);
  parser.flag("--main-thread-only", ingest.main_thread_only,
              "Keep only each process's main thread");
  parser.flag("--fold-recursive-prefix", ingest.fold_recursive_prefix,
              "Fold repeated frames at the root");
  parser.flag("--per-cpu-threads", ingest.per_cpu_threads, "Add a track for each CPU");
  parser.flag("--cswitch-markers", ingest.switch_markers, "Mark when each thread was on a CPU");
  parser.section("Generated code");
  parser.flag("--jit-markers", options.jit_markers, "Mark when each function was compiled");
  parser.list("--aux-file-dir", "DIR", ingest.aux_directories,
              "Also look here for jitdumps, perf maps, markers");
  parser.flag("--unlink-aux-files", ingest.unlink_aux_files,
              "Delete those files once they are open");
  for (const char* name : {"--unstable-presymbolicate", "--presymbolicate"}) {
    parser.inert(name, false, "every profile carries its symbols");
  }
}

bool has_server_option(const VerbParser& parser) {
  return parser.was_given("--no-open") || parser.was_given("--port") ||
         parser.was_given("--address");
}

void declare_launch_options(VerbParser& parser, LaunchOptions& options) {
  parser.value(
      "-d,--duration", "SECONDS", "Stop then; a launched program gets SIGTERM",
      [&](const std::string& text) { options.duration_ns = parse_duration_ns(text, false); });
  parser.value("--iteration-count", "N", "Run the program N times",
               [&](const std::string& text) { options.iteration_count = parse_count(text, 1); });
  parser.flag("-i,--ignore-exit-code", options.ignore_exit_code,
              "Go on to the next run even if one fails");
}

void parse_with_command(VerbParser& parser, const std::vector<std::string>& arguments,
                        Command& command, MakingOptions& making) {
  declare_server_options(parser, making.server);
  declare_symbol_options(parser, making.symbols);
  for (const std::string& operand : parser.parse(arguments, true)) {
    const bool is_setting = command.arguments.empty() && is_environment_setting(operand);
    (is_setting ? command.settings : command.arguments).push_back(operand);
  }
  making.server.was_configured = has_server_option(parser);
  command.prints_to_stderr = OutputFile::is_stdout(making.output_path);
}

void declare_sampling_options(VerbParser& parser, RecordOptions& options) {
  SamplingRequest& sampling = options.sampling;
  parser.section("What to record");
  parser.value("-p,--pid", "PID,...", "Attach to running processes and their children",
               [&](const std::string& text) { parse_pids(text, options.pids); });
  parser.flag("-a,--all", options.whole_system, "The whole system (needs root)");
  declare_launch_options(parser, options);
  parser.value("--sampler", "auto|perf|poll", "auto polls only if perf events are not allowed",
               [&](const std::string& text) {
                 options.sampler = static_cast<RecordOptions::SamplerChoice>(
                     parse_choice(text, {"auto", "perf", "poll"}));
               });
  parser.value("-r,--rate", "HZ", "Samples a second (default 1000; polling, 250)",
               [&](const std::string& text) { sampling.rate_hz = parse_number(text, 1, 1e9); });
  parser.value("-e,--event", "EVENT,...", "Also sample page-faults, sched:sched_switch, ...",
               [&](std::string_view text) {
                 while (!text.empty()) sampling.extra_events.emplace_back(take_until(text, ','));
               });
  parser.flag("--faults", options.wants_faults, "Give each page fault its stack");
  parser.flag("--no-fault-counts", sampling.skips_fault_counts,
              "Do not even count them, which costs a little each");
  parser.flag("--sched", sampling.wants_scheduler,
              "Add wakeup latency, and with -a idle time (root)");
  parser.flag("--rss", sampling.wants_rss, "Exact memory, with the stacks that grew it (root)");
  parser.value("--stack-size", "BYTES", "Stack copied for each sample (at most 63K)",
               [&](const std::string& text) { sampling.stack_bytes = parse_size_bytes(text); });
  parser.value("--coreclr", "", "Make .NET name its generated code", [&](const std::string&) {
    options.command.settings.emplace_back("DOTNET_PerfMapEnabled=2");
  });
  for (const char* name : {"--gfx", "--browsers"}) parser.inert(name, false, kOnlyOnWindows);
}

RecordOptions parse_record(const std::vector<std::string>& arguments) {
  VerbParser parser("record",
                    "Usage: sonde record [OPTIONS] [VAR=value...] [--] COMMAND...\n"
                    "       sonde record [OPTIONS] -p PID | -a\n\n"
                    "Samples a program, prints where its time went, saves a profile and opens it.",
                    "  sonde record ./server --port 8080\n"
                    "  sonde record -s --reuse-threads make -j8\n"
                    "  sonde record -p 1234 -d 10\n");
  RecordOptions options;
  declare_sampling_options(parser, options);
  declare_making_options(parser, options.making);
  Command& command = options.command;
  parse_with_command(parser, arguments, command, options.making);
  options.has_own_rate = parser.was_given("--rate");
  options.sampling.wants_arguments = options.making.ingest.arguments_in_name != 0;
  options.sampling.is_whole_system = options.whole_system;
  if (options.wants_faults) options.sampling.extra_events.emplace_back("page-faults");
  const bool launches = !command.arguments.empty();
  if (!options.pids.empty() && (launches || options.whole_system)) {
    parser.fail_usage(
        "--pid goes with neither a command nor --all; several pids are written -p 1,2");
  }
  if (!launches && options.pids.empty() && !options.whole_system) {
    parser.fail_usage("no command was given");
  }
  if (!launches &&
      (options.iteration_count != 1 || options.ignore_exit_code || !command.settings.empty())) {
    parser.fail_usage("--iteration-count, -i, --coreclr and VAR=value need a command to run");
  }
  return options;
}

HeapOptions parse_heap(const std::vector<std::string>& arguments) {
  VerbParser parser("heap",
                    "Usage: sonde heap [OPTIONS] [VAR=value...] [--] COMMAND...\n\n"
                    "Counts every allocation of a program by stack, prints the largest, saves a\n"
                    "profile and opens it.",
                    "  sonde heap ./server --port 8080\n"
                    "  sonde heap -s PYTHONMALLOC=malloc python3 job.py\n"
                    "  sonde heap -s --mode copy ./parser big.json\n");
  HeapOptions options;
  parser.section("What to record");
  parser.value("--mode", "heap|copy|ad-hoc", "Allocations (default), copies, or its own events",
               [&](const std::string& text) {
                 options.mode = static_cast<HeapMode>(
                     parse_choice(text, {kHeapModeNames.begin(), kHeapModeNames.end()}));
               });
  parser.value("--engine", "agent|valgrind", "valgrind is slow, but counts reads and writes",
               [&](const std::string& text) {
                 options.uses_valgrind = parse_choice(text, {"agent", "valgrind"}) == 1;
               });
  declare_launch_options(parser, options);
  declare_output_options(parser, options.making);
  parse_with_command(parser, arguments, options.command, options.making);
  if (options.command.arguments.empty()) parser.fail_usage("no command was given");
  if (options.uses_valgrind && options.making.ingest.arguments_in_name != 0) {
    print_note("--include-args does nothing with --engine valgrind.");
  }
  return options;
}

// All that follows the compiler's name is the compiler's.
CcOptions parse_cc(const std::vector<std::string>& arguments) {
  VerbParser parser("cc",
                    "Usage: sonde cc COMPILER ARGUMENTS...\n\n"
                    "Runs gcc or clang so that `sonde heap` can count the program's reads and\n"
                    "writes. The program still runs by itself, a little slower.",
                    "  sonde cc gcc -O2 -g main.c -o main\n"
                    "  make CC='sonde cc gcc' CXX='sonde cc g++'\n"
                    "  cmake -B build '-DCMAKE_CXX_COMPILER_LAUNCHER=sonde;cc'\n");
  CcOptions options{parser.parse(arguments, true)};
  if (options.words.empty()) parser.fail_usage("no compiler was given");
  return options;
}

void declare_instance_option(VerbParser& parser, std::optional<std::string>& instance) {
  parser.value("--instance", "NAME", "Which buffer of a trace to read",
               [&](const std::string& text) { instance = text; });
}

ImportOptions parse_import(const std::vector<std::string>& arguments) {
  VerbParser parser("import",
                    "Usage: sonde import [OPTIONS] FILE\n\n"
                    "Converts what perf, simpleperf or trace-cmd recorded, and opens it.",
                    "  sonde import perf.data\n"
                    "  perf record -g -o - ./server | sonde import -s -\n");
  ImportOptions options;
  IngestOptions& ingest = options.making.ingest;
  parser.section("What to import");
  parser.value("--pid", "PID,...", "Only these processes",
               [&](const std::string& text) { parse_pids(text, ingest.only_pids); });
  parser.list("--name", "TEXT", ingest.only_names, "Only processes with this in their name");
  parser.value("--thin", "N", "Keep one sample in N, for a profile that is too large to view",
               [&](const std::string& text) { options.thinning = parse_count(text, 1); });
  parser.value("--override-arch", "ARCH", "x86_64 or aarch64, whatever the file says",
               [&](const std::string& text) { options.arch_name = parse_arch_name(text); });
  declare_instance_option(parser, options.instance);
  parser.inert("--coreclr", true, "it matters only while recording");
  declare_making_options(parser, options.making);
  declare_server_options(parser, options.making.server);
  declare_symbol_options(parser, options.making.symbols);
  options.input_path = parser.parse_with_file(arguments);
  options.making.server.was_configured = has_server_option(parser);
  if (ingest.arguments_in_name != 0) {
    print_note("--include-args does nothing: perf does not record arguments.");
  }
  return options;
}

LoadOptions parse_load(const std::vector<std::string>& arguments) {
  VerbParser parser("load",
                    "Usage: sonde load [OPTIONS] FILE\n\n"
                    "Serves a profile, its sources and its machine code to the Firefox Profiler.",
                    "  sonde load profile.json.gz\n"
                    "  sonde load --no-open --port 4000 perf.data\n");
  LoadOptions options;
  declare_server_options(parser, options.server);
  declare_symbol_options(parser, options.symbols);
  options.input_path = parser.parse_with_file(arguments);
  return options;
}

void declare_filter_options(VerbParser& parser, Filter& filter) {
  parser.list("--thread,--tid", "NAME|TID", filter.threads, "Only these threads");
  parser.list("-p,--process,--pid", "NAME|PID", filter.processes, "Only these processes");
  parser.value("--from", "SECONDS", "Only from this time after the start",
               [&](const std::string& text) { filter.from_ns = parse_duration_ns(text, true); });
  parser.value("--to", "SECONDS", "Only until this time",
               [&](const std::string& text) { filter.to_ns = parse_duration_ns(text, true); });
}

void check_time_range(const VerbParser& parser, const Filter& filter) {
  if (filter.to_ns && filter.from_ns.value_or(0) >= *filter.to_ns) {
    parser.fail_usage("--to must be after --from");
  }
}

void declare_reading_options(VerbParser& parser, ReadingOptions& options) {
  parser.section("What to add up");
  parser.value("-w,--weight", "WEIGHT",
               "cpu (default), wait, wall, faults, rss, event:NAME;\n"
               "bytes, blocks, peak, leaked, mapped, reads, writes",
               [&](const std::string& text) {
                 if (!is_weight_name(text)) {
                   fail("\"{}\" is no weight; try cpu, wait, wall, bytes, peak or event:NAME",
                        text);
                 }
                 options.weight = text;
               });
  declare_filter_options(parser, options.filter);
  parser.list("--under", "FUNCTION", options.filter.functions,
              "Only what happened under this; * matches anything");
  parser.flag("--no-inlines", options.hides_inlined,
              "Count inlined calls as part of their callers");
  declare_symbol_options(parser, options.symbols);
}

void parse_reading(VerbParser& parser, const std::vector<std::string>& arguments,
                   ReadingOptions& options) {
  declare_reading_options(parser, options);
  options.input_path = parser.parse_with_file(arguments);
  check_time_range(parser, options.filter);
}

ReportOptions parse_report(const std::vector<std::string>& arguments) {
  VerbParser parser("report",
                    "Usage: sonde report [OPTIONS] FILE\n\n"
                    "Prints the hottest functions of a profile, or another view of it.",
                    "  sonde report profile.json.gz --tree\n"
                    "  sonde report profile.json.gz --callers malloc --thread worker\n"
                    "  sonde report perf.data --json\n");
  ReportOptions options;
  parser.section("Views");
  parser.flag("--tree", options.shows_tree, "The call tree, from the top down");
  parser.text("--callers", "FUNCTION", options.callers_of, "Who calls this function");
  parser.text("--annotate", "FUNCTION", options.annotated, "Its source lines and instructions");
  parser.flag("--threads", options.shows_threads, "Each thread, with its hottest functions");
  parser.flag("--json", options.as_json, "Write JSON");
  parser.value("--sort", "self|total", "The order of functions (default self)",
               [&](const std::string& text) {
                 options.sorts_by_total = parse_choice(text, {"self", "total"}) == 1;
               });
  parser.value("--top", "N", "Rows to show (default 30; 0 or --json: all)",
               [&](const std::string& text) { options.most_rows = parse_count(text, 0); });
  parser.value(
      "--min-percent", "PERCENT", "Hide smaller branches of a tree (default 1)",
      [&](const std::string& text) { options.least_percent = parse_number(text, 0, 100); });
  parser.section("Views of a heap");
  parser.value("--rank", "RANKING",
               "total (default), blocks, peak, at-exit, mapped,\n"
               "short-lived, tiny, reads, writes, never-read,\n"
               "never-written, low-access, high-access",
               [&](const std::string& text) {
                 parse_choice(text, ranking_names());
                 options.ranking = text;
               });
  parser.flag("--by-stack", options.splits_by_stack, "A site for each stack, not for each line");
  parser.value("--depth", "N", "Frames to show (default 6; 0 or --json: all)",
               [&](const std::string& text) { options.most_frames = parse_count(text, 0); });
  parser.flag("--functions", options.shows_functions, "List functions, not sites");
  parse_reading(parser, arguments, options.reading);
  const bool has_tree = options.shows_tree || !options.callers_of.empty();
  if (options.most_rows && (has_tree || !options.annotated.empty()) && !options.shows_threads &&
      !options.as_json) {
    print_note("--top does nothing in this view; --min-percent shortens a tree.");
  }
  if (options.least_percent && !has_tree) {
    print_note("--min-percent does nothing without --tree or --callers.");
  }
  return options;
}

AnalyzeOptions parse_analyze(const std::vector<std::string>& arguments) {
  VerbParser parser(
      "analyze",
      "Usage: sonde analyze [OPTIONS] [FILE]\n\n"
      "Prints run time, waits, latency, faults and memory for each task and CPU, from\n"
      "a profile, a perf.data or a trace. The default file is trace.dat.",
      "  sonde analyze profile.json.gz\n"
      "  sonde analyze -i trace.dat --sort max-wakeup --top 5\n");
  AnalyzeOptions options;
  std::vector<std::string> files;
  parser.section("Input");
  parser.list("-i,--input", "FILE", files, "The same as giving FILE");
  declare_instance_option(parser, options.instance);
  declare_filter_options(parser, options.filter);
  parser.section("Output");
  parser.flag("--json", options.as_json, "Write JSON");
  parser.flag("-t,--nanoseconds", options.shows_nanoseconds, "Print nanoseconds, not microseconds");
  parser.value("--sort", "KEY", "run, a state, max-wakeup, faults, migrations, tid",
               [&](const std::string& text) {
                 parse_choice(text, {"run", "wakeup", "preempted", "blocked", "sleeping", "other",
                                     "max-wakeup", "faults", "migrations", "tid"});
                 options.sort_key = text;
               });
  parser.value("--top", "N", "Tasks to show (default 15; 0 or --json: all)",
               [&](const std::string& text) { options.most_rows = parse_count(text, 0); });
  for (const std::string& operand : parser.parse(arguments, false)) files.push_back(operand);
  if (files.size() > 1) parser.fail_usage(fmt::format("\"{}\" is one file too many", files[1]));
  if (!files.empty()) options.input_path = files[0];
  check_time_range(parser, options.filter);
  return options;
}

ExportOptions parse_export(const std::vector<std::string>& arguments) {
  VerbParser parser("export",
                    "Usage: sonde export [OPTIONS] FILE\n\n"
                    "Writes a profile or a perf.data in a format that other tools read.",
                    "  sonde export profile.json.gz --format folded -o stacks.txt\n");
  ExportOptions options;
  parser.section("Output");
  parser.value(
      "-f,--format", "FORMAT",
      "folded: a line for each stack (default)\n"
      "dhat: a heap profile, for DHAT's viewer",
      [&](const std::string& text) {
        options.format = static_cast<ExportOptions::Format>(parse_choice(text, {"folded", "dhat"}));
      });
  parser.text("-o,--output", "FILE", options.output_path, "Default -, which is stdout");
  parse_reading(parser, arguments, options.reading);
  return options;
}

DoctorOptions parse_doctor(const std::vector<std::string>& arguments) {
  VerbParser parser(
      "doctor",
      "Usage: sonde doctor [--json]\n\n"
      "Tries what recording needs, and says how to allow what is missing. It changes\n"
      "nothing. The status is 1 if `sonde record` cannot work at all.",
      "  sonde doctor\n");
  DoctorOptions options;
  parser.section("Output");
  parser.flag("--json", options.as_json, "Write JSON");
  if (!parser.parse(arguments, false).empty()) parser.fail_usage("it takes no file or command");
  return options;
}

}  // namespace

Request parse_command_line(std::vector<std::string> arguments) {
  if (arguments.empty()) return TextRequest{std::string(kOverview), true};
  if (arguments[0] == "help") {
    arguments = {arguments.size() > 1 ? arguments[1] : "--help", "--help"};
  }
  const std::string verb = arguments[0];
  arguments.erase(arguments.begin());
  try {
    if (verb == "record") return parse_record(arguments);
    if (verb == "heap") return parse_heap(arguments);
    if (verb == "cc") return parse_cc(arguments);
    if (verb == "import") return parse_import(arguments);
    if (verb == "load") return parse_load(arguments);
    if (verb == "report") return parse_report(arguments);
    if (verb == "analyze") return parse_analyze(arguments);
    if (verb == "export") return parse_export(arguments);
    if (verb == "doctor") return parse_doctor(arguments);
  } catch (const HelpWanted& help) {
    return TextRequest{help.text};
  }
  if (verb == "-h" || verb == "--help") return TextRequest{std::string(kOverview)};
  if (verb == "-V" || verb == "--version") return TextRequest{"sonde " SONDE_VERSION "\n"};
  throw UsageError(fmt::format("unknown command \"{}\"{}; see `sonde --help`", verb,
                               suggestion_for(verb, {"record", "heap", "cc", "import", "load",
                                                     "report", "analyze", "export", "doctor"})));
}

}  // namespace sonde
