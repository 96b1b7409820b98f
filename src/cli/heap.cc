#include "base/clock.h"
#include "base/text.h"
#include "cli/heap_obstacles.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/pipeline.h"
#include "cli/profile_output.h"
#include "cli/program_accounts.h"
#include "cli/program_run.h"
#include "cli/terminal.h"
#include "cli/valgrind_engine.h"
#include "cli/verbs.h"
#include "os/installation.h"
#include "os/own_resources.h"

namespace sonde {
namespace {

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
  parser.choice("--mode", "", {kHeapModeNames.begin(), kHeapModeNames.end()},
                "Allocations (default), copies, or its own events",
                [&](size_t index) { options.mode = static_cast<HeapMode>(index); });
  parser.choice("--engine", "", {"agent", "valgrind"},
                "valgrind is slow, but counts reads and writes",
                [&](size_t index) { options.uses_valgrind = index == 1; });
  declare_launch_options(parser, options);
  declare_output_options(parser, options.making);
  parse_with_command(parser, arguments, options.command, options.making);
  if (options.command.arguments.empty()) parser.fail_usage("no command was given");
  if (options.uses_valgrind && options.making.ingest.arguments_in_name != 0) {
    print_note(
        "with --engine valgrind, --include-args keeps only the command that sonde was given.");
  }
  return options;
}

// The agent comes first, so that it stands in front of an allocator that is preloaded too.
Command with_agent(Command command, const std::string& agent, const HeapSource& source) {
  preload_first(agent, command.settings);
  command.settings.push_back(source.channel_setting());
  return command;
}

void record_with_agent(const HeapOptions& options, const FileFinder& finder, ProgramRun& program,
                       Profile& profile) {
  refuse_unreachable_program(options.command);
  raise_open_file_limit();  // for the files that we hold for each process
  const PreloadableLibrary agent("libsonde-agent.so");
  Pipeline pipeline(profile, options.making.ingest, finder, Pipeline::Preloading::kAtOnce);
  Ingestor& ingestor = pipeline.ingestor();
  HeapSource source(options.mode, ingestor, profile.diagnostics);
  Supervisor supervisor(source, program.signals(), options.duration_ns, [&] {
    program.progress().save_if_due([&] { ingestor.show_heap_so_far(); });
  });
  program.run(with_agent(options.command, agent.path(), source), supervisor,
              [&](int32_t /*pid*/) { ingestor.start_at(monotonic_now_ns()); });
  const HeapPrograms programs = source.finish();
  program.stop(supervisor.ending());

  pipeline.finish_ingesting(supervisor.ending().clock_ns);
  for (const std::string& path : programs.loaded) {
    if (!programs.instrumented.contains(path)) profile.heap->uninstrumented.push_back(path);
  }
  add_final_peak(profile);
  note_survivors(profile, program.pid());
  note_unseen_memory(profile, options.command, programs);
  pipeline.add_names(options.making.jit_markers);
}

}  // namespace

int run_heap(const std::vector<std::string>& arguments) {
  const HeapOptions options = parse_heap(arguments);
  return record_and_save(options, options.making,
                         [&](const FileFinder& finder, ProgramRun& program, Profile& profile) {
                           options.uses_valgrind
                               ? record_with_valgrind(options, program, profile)
                               : record_with_agent(options, finder, program, profile);
                         });
}

}  // namespace sonde
