#include "base/text.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/profile_output.h"
#include "cli/verbs.h"

namespace sonde {
namespace {

void declare_sampling_options(VerbParser& parser, RecordOptions& options) {
  SamplingRequest& sampling = options.sampling;
  parser.section("What to record");
  parser.value("-p,--pid", "PID,...", "Attach to running processes and their children",
               [&](const std::string& text) { parse_pids(text, options.pids); });
  parser.flag("-a,--all", options.whole_system, "The whole system (needs root)");
  declare_launch_options(parser, options);
  parser.choice(
      "--sampler", "", {"auto", "perf", "poll"}, "auto polls only if perf events are not allowed",
      [&](size_t index) { options.sampler = static_cast<RecordOptions::SamplerChoice>(index); });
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
  parser.optional_value("--coreclr", "", "enabled", "Make .NET name its generated code",
                        [&](const std::string&) {
                          options.command.settings.emplace_back("DOTNET_PerfMapEnabled=2");
                        });
  for (const char* name : {"--gfx", "--browsers"}) parser.inert(name, false, kOnlyOnWindows);
}

}  // namespace

int run_record(const std::vector<std::string>& arguments) {
  VerbParser parser("record",
                    "Usage: sonde record [OPTIONS] [VAR=value...] [--] COMMAND...\n"
                    "       sonde record [OPTIONS] -p PID | -a\n\n"
                    "Samples a program, prints where its time went, saves a profile and opens it.",
                    "  sonde record ./server --port 8080\n"
                    "  sonde record -s make -j8\n"
                    "  sonde record -p 1234 -d 10\n");
  RecordOptions options;
  declare_sampling_options(parser, options);
  declare_making_options(parser, options.making);
  parse_with_command(parser, arguments, options);
  options.has_own_rate = parser.was_given("--rate");
  options.sampling.hurries_for_arguments = options.making.ingest.arguments_in_name != 0;
  options.sampling.is_whole_system = options.whole_system;
  if (options.wants_faults) options.sampling.extra_events.emplace_back("page-faults");
  const bool launches = !options.command.arguments.empty();
  if (!options.pids.empty() && (launches || options.whole_system)) {
    parser.fail_usage(
        "--pid goes with neither a command nor --all; several pids are written -p 1,2");
  }
  if (!launches && options.pids.empty() && !options.whole_system) {
    parser.fail_usage("no command was given");
  }
  if (!launches && (options.iteration_count != 1 || options.ignore_exit_code ||
                    !options.command.settings.empty())) {
    parser.fail_usage("--iteration-count, -i, --coreclr and VAR=value need a command to run");
  }
  return record_and_save(options);
}

}  // namespace sonde
