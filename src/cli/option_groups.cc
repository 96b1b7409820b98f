#include "cli/option_groups.h"

#include "analysis/wait_kinds.h"
#include "base/output_file.h"
#include "cli/option_values.h"
#include "cli/output_name.h"

namespace sonde {

void declare_symbol_options(VerbParser& parser, SymbolOptions& options) {
  parser.section("Symbols");
  parser.list("--symbol-dir", "DIR", options.directories,
              "Also look here for binaries and debug files");
  parser.flag("--debuginfod", options.use_debuginfod,
              "Fetch missing debug files from $DEBUGINFOD_URLS");
  parser.rare_options();
  parser.list("--simpleperf-binary-cache", "DIR", options.directories,
              "Look for binaries here, in simpleperf's layout");
  parser.list("--breakpad-symbol-dir", "DIR", options.breakpad_directories,
              "Look here for .sym files");
  parser.list("--breakpad-symbol-server", "URL", options.breakpad_servers,
              "Fetch .sym files from here");
  parser.text("--breakpad-symbol-cache", "DIR", options.breakpad_cache,
              "Keep fetched .sym files here");
  parser.inert("--windows-symbol-server", true, kOnlyOnWindows);
  parser.inert("--windows-symbol-cache", true, kOnlyOnWindows);
}

void declare_viewer_options(VerbParser& parser, ServerOptions& options, SymbolOptions& symbols) {
  parser.section("Viewer");
  parser.flag("-n,--no-open", options.prints_url_only,
              "Print the viewer's URL, and open no browser");
  parser.value("-P,--port", "PORT", "3000+ is the first free one from 3000 (default)",
               [&](const std::string& text) { parse_port_range(text, options); });
  parser.value("--address", "IP", "Listen here (default 127.0.0.1)",
               [&](const std::string& text) { options.address = parse_ip_address(text); });
  parser.rare_options();
  parser.flag("-v,--verbose", options.is_verbose, "Log each request to the server");
  declare_symbol_options(parser, symbols);
}

void declare_output_path(VerbParser& parser, std::string& path, bool is_profile) {
  parser.value("-o,--output", "FILE",
               (path == "-" ? "Default -, which is stdout" : "Default " + path + "; - is stdout") +
                   ".\n%p is sonde's pid, %h the host, %q{VAR} a variable",
               [&path, is_profile](const std::string& text) {
                 path = expand_output_name(text);
                 if (is_profile) check_name_of_profile(path);
               });
}

void declare_saving_options(VerbParser& parser, MakingOptions& options) {
  parser.section("Output");
  declare_output_path(parser, options.output_path, true);
  parser.flag("-s,--save-only", options.save_only, "Save and exit, without serving to the viewer");
  parser.rare_options();
  parser.text("--profile-name", "NAME", options.profile_name, "The name that the viewer shows");
}

void declare_argument_options(VerbParser& parser, KeptArguments& kept, size_t* count_in_names) {
  // --no-args wins, in whichever order the two come.
  parser.optional_value("--include-args", count_in_names ? "[=N]" : "", "100",
                        count_in_names ? "Keep secrets too: all arguments, up to N in names"
                                       : "Keep all arguments in other tools' files",
                        [&kept, count_in_names](const std::string& text) {
                          const size_t count = parse_count(text, 0);
                          if (kept == KeptArguments::kNone) return;
                          kept = KeptArguments::kAll;
                          if (count_in_names) *count_in_names = count;
                        });
  parser.flag("--no-args", "Keep no arguments, not even the harmless ones",
              [&kept, count_in_names] {
                kept = KeptArguments::kNone;
                if (count_in_names) *count_in_names = 0;
              });
}

void declare_output_options(VerbParser& parser, MakingOptions& options) {
  IngestOptions& ingest = options.ingest;
  declare_saving_options(parser, options);
  parser.section("Tracks");
  parser.rare_options();
  declare_argument_options(parser, ingest.kept_arguments, &ingest.arguments_in_name);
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
  parser.rare_options();
  parser.flag("--jit-markers", options.ingest.jit_markers, "Mark when each function was compiled");
  parser.list("--aux-file-dir", "DIR", ingest.aux_directories,
              "Also look here for jitdumps, perf maps, markers");
  parser.flag("--unlink-aux-files", ingest.unlink_aux_files,
              "Delete those files once they are open");
  for (const char* name : {"--unstable-presymbolicate", "--presymbolicate"}) {
    parser.inert(name, false, "every profile carries its symbols");
  }
}

void declare_target_options(VerbParser& parser, RecordOptions& options) {
  parser.value("-p,--pid", "PID,...", "Attach to running processes and their children",
               [&](const std::string& text) { parse_pids(text, options.pids); });
  parser.flag("-a,--all", options.sampling.is_whole_system, "The whole system (needs root)");
}

void declare_sampler_options(VerbParser& parser, RecordOptions& options) {
  parser.choice(
      "--sampler", "KIND", {"auto", "perf", "poll"}, "perf, poll, or auto: perf if that is allowed",
      [&](size_t index) { options.sampler = static_cast<RecordOptions::SamplerChoice>(index); });
  parser.value("-r,--rate", "HZ", "Samples a second (default 1000; polling, 250)",
               [&](const std::string& text) {
                 options.sampling.rate_hz = parse_number(text, 1, 1e9);
                 options.has_own_rate = true;
               });
}

void check_target(const VerbParser& parser, const RecordOptions& options) {
  const bool launches = !options.command.arguments.empty();
  if (!options.pids.empty() && (launches || options.sampling.is_whole_system)) {
    parser.fail_usage(
        "--pid goes with neither a command nor --all; several pids are written -p 1,2");
  }
  if (!launches && options.pids.empty() && !options.sampling.is_whole_system) {
    parser.fail_usage("no command was given");
  }
  if (!launches && (options.iteration_count != 1 || options.ignore_exit_code ||
                    !options.command.settings.empty())) {
    parser.fail_usage("--iteration-count, -i, --coreclr and VAR=value need a command to run");
  }
}

void declare_duration_option(VerbParser& parser, LaunchOptions& options) {
  parser.value(
      "-d,--duration", "SECONDS", "Stop then; a launched program gets SIGTERM",
      [&](const std::string& text) { options.duration_ns = parse_duration_ns(text, false); });
}

void declare_launch_options(VerbParser& parser, LaunchOptions& options) {
  declare_duration_option(parser, options);
  parser.value("--iteration-count", "N", "Run the program N times",
               [&](const std::string& text) { options.iteration_count = parse_count(text, 1); });
  parser.flag("-i,--ignore-exit-code", options.ignore_exit_code,
              "Go on to the next run even if one fails");
  parser.flag("--native-only", options.is_native_only,
              "Show a runtime's C code, not Python or Java frames");
}

std::vector<std::string> parse_making(VerbParser& parser, const std::vector<std::string>& arguments,
                                      MakingOptions& options, bool ends_at_command) {
  declare_viewer_options(parser, options.server, options.symbols);
  std::vector<std::string> operands = parser.parse(arguments, ends_at_command);
  options.server.was_configured =
      parser.was_given("--no-open") || parser.was_given("--port") || parser.was_given("--address");
  return operands;
}

void take_command(const std::vector<std::string>& operands, Command& command) {
  for (const std::string& operand : operands) {
    const bool is_setting = command.arguments.empty() && is_environment_setting(operand);
    (is_setting ? command.settings : command.arguments).push_back(operand);
  }
}

void parse_with_command(VerbParser& parser, const std::vector<std::string>& arguments,
                        LaunchOptions& options) {
  take_command(parse_making(parser, arguments, options.making, true), options.command);
  options.command.prints_to_stderr = OutputFile::is_stdout(options.making.output_path);
}

void declare_instance_option(VerbParser& parser, std::optional<std::string>& instance) {
  parser.value("--instance", "NAME", "Which buffer of a trace to read",
               [&](const std::string& text) { instance = text; });
}

void declare_filter_options(VerbParser& parser, Filter& filter) {
  parser.list("--thread,--tid", "NAME|TID", filter.threads, "Only these threads");
  parser.list("-p,--process,--pid", "NAME|PID", filter.processes, "Only these processes");
  parser.list("--origin,--host", "FILE|HOST", filter.origins,
              "Only these parts of a merged profile");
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
  const std::vector<std::string> weights = {"cpu",    "wait",   "wall",   "faults",
                                            "rss",    "bytes",  "blocks", "peak",
                                            "leaked", "mapped", "reads",  "writes"};
  parser.value("-w,--weight", "WEIGHT",
               "cpu, wait, wall, faults, rss, event:NAME, bytes,\n"
               "blocks, peak, leaked, mapped, reads, writes",
               [&options, weights](const std::string& text) {
                 if (!is_weight_name(text)) {
                   fail("\"{}\" is no weight{}; try cpu, wait, wall, bytes, peak or event:NAME",
                        text, suggestion_for(text, weights));
                 }
                 options.weight = text;
               });
  parser.offer(weights);
  declare_filter_options(parser, options.filter);
  parser.list("--span", "NAME", options.spans.names, "Only during spans of this name");
  parser.value("--longer-than", "TIME", "Only during spans or turns longer than this: 5ms",
               [&](const std::string& text) {
                 options.spans.longer_than_ns = parse_duration_ns(text, true);
               });
  parser.list("--under", "FUNCTION", options.filter.functions,
              "Only what happened under this; * matches anything");
  parser.choice("--waiting-for", "KIND", wait_kind_keys(),
                "Only such waits: lock, disk, network, cpu, ...", [&](size_t index) {
                  options.filter.wait_kinds.push_back(static_cast<WaitKind>(index));
                  if (options.weight.empty()) options.weight = "wait";
                });
  parser.rare_options();
  parser.value("--shorter-than", "TIME", "Only during spans or turns shorter than this",
               [&](const std::string& text) {
                 options.spans.shorter_than_ns = parse_duration_ns(text, false);
               });
  parser.flag("--no-inlines", "Count inlined calls as part of their callers",
              [&] { options.inlined = Inlined::kInTheirCallers; });
  declare_argument_options(parser, options.ingest.kept_arguments);
  declare_symbol_options(parser, options.symbols);
}

void parse_reading(VerbParser& parser, const std::vector<std::string>& arguments,
                   ReadingOptions& options) {
  declare_reading_options(parser, options);
  options.input_path = parser.only_file(parser.parse(arguments));
  check_time_range(parser, options.filter);
}

}  // namespace sonde
