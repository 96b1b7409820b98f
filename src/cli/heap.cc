#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/profile_output.h"
#include "cli/verbs.h"

namespace sonde {

int run_heap(const std::vector<std::string>& arguments) {
  VerbParser parser("heap",
                    "Usage: sonde heap [OPTIONS] [VAR=value...] [--] COMMAND...\n"
                    "       sonde heap [OPTIONS] -p PID\n\n"
                    "Counts every allocation of a program by stack, prints the largest, saves a\n"
                    "profile and opens it.",
                    "  sonde heap ./server --port 8080\n"
                    "  sonde heap -s python3 job.py\n"
                    "  sonde heap -p 1234 --sample -d 600\n"
                    "  sonde heap -s --mode copy ./parser big.json\n");
  HeapOptions options;
  parser.section("What to record");
  parser.value("-p,--pid", "PID", "Attach to a running process", [&](const std::string& text) {
    std::vector<int32_t> pids;
    parse_pids(text, pids);
    if (pids.size() != 1 || options.pid) fail("a heap is recorded from one process at a time");
    options.pid = pids[0];
  });
  parser.optional_value(
      "--sample", "BYTES", "512K", "Estimate, from one byte in as many (default 512K)",
      [&](const std::string& text) {
        options.sample_bytes = static_cast<int64_t>(parse_size_bytes(text, "1", "1G"));
      });
  parser.choice("--mode", "", {kHeapModeNames.begin(), kHeapModeNames.end()},
                "Allocations (default), copies, or its own events",
                [&](size_t index) { options.mode = static_cast<HeapMode>(index); });
  parser.choice("--engine", "", {"agent", "valgrind"},
                "valgrind is slow, but counts reads and writes",
                [&](size_t index) { options.uses_valgrind = index == 1; });
  declare_launch_options(parser, options);
  declare_output_options(parser, options.making);
  parse_with_command(parser, arguments, options);
  if (options.command.arguments.empty() == !options.pid) {
    parser.fail_usage(options.pid ? "--pid goes with no command" : "no command was given");
  }
  if ((options.pid || options.sample_bytes != 0) &&
      (options.mode != HeapMode::kHeap || options.uses_valgrind)) {
    parser.fail_usage("--pid and --sample go with no other --mode or --engine");
  }
  if (options.pid && options.iteration_count != 1) {
    parser.fail_usage("--iteration-count needs a command");
  }
  if (options.uses_valgrind && options.making.ingest.arguments_in_name != 0) {
    print_note(
        "with --engine valgrind, --include-args keeps only the command that sonde was given.");
  }
  return record_and_save(options);
}

}  // namespace sonde
