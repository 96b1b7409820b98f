#include "base/text.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/profile_output.h"
#include "cli/verbs.h"
#include "cli/window_options.h"

namespace sonde {
namespace {

void declare_sampling_options(VerbParser& parser, RecordOptions& options) {
  SamplingRequest& sampling = options.sampling;
  parser.section("What to record");
  declare_target_options(parser, options);
  declare_launch_options(parser, options);
  declare_sampler_options(parser, options);
  parser.value("-e,--event", "EVENT,...", "Also sample page-faults, sched:sched_switch, ...",
               [&](std::string_view text) {
                 while (!text.empty()) sampling.extra_events.emplace_back(take_until(text, ','));
               });
  parser.flag("--faults", options.wants_faults, "Give each page fault its stack");
  parser.flag("--sched", sampling.wants_scheduler,
              "Add wakeup latency, and with -a idle time (root)");
  parser.flag("--rss", sampling.wants_rss, "Exact memory, with the stacks that grew it (root)");
  declare_window_options(parser, options.windows);
  parser.flag("--no-fault-counts", sampling.skips_fault_counts,
              "Do not count page faults, which costs a little");
  parser.value(
      "--stack-size", "BYTES", "Stack copied for each sample (at most 63K)",
      [&](const std::string& text) { sampling.stack_bytes = parse_size_bytes(text, "8", "64K"); });
  parser.optional_value("--coreclr", "", "enabled", "Make .NET name its generated code",
                        [&](const std::string&) {
                          options.command.settings.emplace_back("DOTNET_PerfMapEnabled=1");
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
  options.sampling.hurries_for_arguments = options.making.ingest.arguments_in_name != 0;
  if (options.wants_faults) options.sampling.extra_events.emplace_back("page-faults");
  check_target(parser, options);
  complete_window_options(parser, options);
  return options.windows.are_wanted() ? record_in_windows(options) : record_and_save(options);
}

}  // namespace sonde
