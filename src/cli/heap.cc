#include "cli/option_groups.h"
#include "cli/profile_output.h"
#include "cli/verbs.h"

namespace sonde {

int run_heap(const std::vector<std::string>& arguments) {
  VerbParser parser("heap",
                    "Usage: sonde heap [OPTIONS] [VAR=value...] [--] COMMAND...\n\n"
                    "Counts every allocation of a program by stack, prints the largest, saves a\n"
                    "profile and opens it.",
                    "  sonde heap ./server --port 8080\n"
                    "  sonde heap -s PYTHONMALLOC=malloc python3 job.py\n"
                    "  sonde heap -s --mode copy ./parser big.json\n");
  HeapOptions options;
  parser.section("What to record");
  parser.choice("--mode", "", {kHeapModeNames.begin(), kHeapModeNames.end()},
                "Allocations (default), copies, or its own events",
                [&](size_t index) { options.mode = static_cast<HeapMode>(index); });
  parser.choice("--engine", "", {"agent", "valgrind"},
                "valgrind is slow, but counts reads and writes",
                [&](size_t index) { options.uses_valgrind = index == 1; });
  declare_launch_options(parser, options);
  declare_output_options(parser, options.making);
  parse_with_command(parser, arguments, options);
  if (options.command.arguments.empty()) parser.fail_usage("no command was given");
  if (options.uses_valgrind && options.making.ingest.arguments_in_name != 0) {
    print_note(
        "with --engine valgrind, --include-args keeps only the command that sonde was given.");
  }
  return record_and_save(options);
}

}  // namespace sonde
