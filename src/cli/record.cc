#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/heap_obstacles.h"
#include "cli/option_groups.h"
#include "cli/option_values.h"
#include "cli/pipeline.h"
#include "cli/profile_output.h"
#include "cli/program_accounts.h"
#include "cli/sampler_choice.h"
#include "cli/terminal.h"
#include "cli/verbs.h"
#include "os/own_resources.h"
#include "os/procfs.h"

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
                    "  sonde record -s make -j8\n"
                    "  sonde record -p 1234 -d 10\n");
  RecordOptions options;
  declare_sampling_options(parser, options);
  declare_making_options(parser, options.making);
  Command& command = options.command;
  parse_with_command(parser, arguments, command, options.making);
  options.has_own_rate = parser.was_given("--rate");
  options.sampling.hurries_for_arguments = options.making.ingest.arguments_in_name != 0;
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

// A thread's id stands for its process.
std::vector<int32_t> find_processes(const std::vector<int32_t>& ids) {
  std::vector<int32_t> pids;
  for (const int32_t id : ids) {
    const std::optional<TaskStatus> status = read_task_status(id);
    if (!status) fail("cannot attach to process {}: there is no such process", id);
    if (status->process_has_ended()) {
      fail("cannot attach to process {}: it has exited, and is a zombie", id);
    }
    pids.push_back(status->pid);
  }
  return pids;
}

IngestOptions ingest_options_for(const RecordOptions& options) {
  IngestOptions ingest = options.making.ingest;
  ingest.opens_files_lazily = options.whole_system;  // thousands are mapped, and few will run
  return ingest;
}

void name_attached_recording(const std::vector<int32_t>& pids, Recording& recording) {
  std::vector<std::string> names;
  for (const int32_t pid : pids) {
    names.push_back(fmt::format("{} (pid {})", read_task_name(pid).value_or(""), pid));
  }
  recording.name = pids.empty() ? "the whole system" : join(names, ", ");
  print_note(fmt::format("recording {}. Ctrl-C stops and saves.", recording.name));
}

Ending sample(const RecordOptions& options, const FileFinder& finder, ProgramRun& program,
              Ingestor& ingestor, Profile& profile) {
  raise_open_file_limit();  // for rings, events, and the files that we hold for each process
  // Setting up is mostly waiting for the kernel. Later, even an idle thread slows the program.
  if (geteuid() == 0) finder.kernel_symbols().read_ahead();
  const std::vector<int32_t> pids = find_processes(options.pids);
  const std::unique_ptr<Sampler> source =
      open_sampler(options, pids, ingestor, profile.diagnostics);
  finder.kernel_symbols().stop_reading_ahead();
  if (options.whole_system || !pids.empty()) {
    source->prepare_to_attach(pids);
    ingestor.start_at(monotonic_now_ns());
    source->start_attached(pids);
  }
  Supervisor supervisor(*source, program.signals(), options.duration_ns,
                        [&] { program.progress().save_if_due(); });
  if (options.command.arguments.empty()) {
    name_attached_recording(pids, profile.recording);
    supervisor.follow(pids);
  } else {
    Command command = options.command;
    source->add_settings(path_of_command(command), command.settings);
    program.run(command, supervisor, [&](int32_t pid) {
      if (!options.whole_system) source->follow_from_exec(pid);
      ingestor.start_at(monotonic_now_ns());
    });
  }
  source->finish();
  return supervisor.ending();
}

void record(const RecordOptions& options, const FileFinder& finder, ProgramRun& program,
            Profile& profile) {
  using enum Pipeline::Preloading;
  // Of a whole system, most binaries get one sample, and our reading would be in the profile.
  Pipeline pipeline(profile, ingest_options_for(options), finder,
                    options.whole_system ? kNever : kOnIdleCpu);
  const Ending ending = sample(options, finder, program, pipeline.ingestor(), profile);
  program.stop(ending);
  pipeline.finish_ingesting(ending.clock_ns);
  if (program.pid() != 0) check_against_accounts(profile, options, program.pid());
  pipeline.add_names(options.making.jit_markers);
}

}  // namespace

int run_record(const std::vector<std::string>& arguments) {
  const RecordOptions options = parse_record(arguments);
  return record_and_save(options, options.making, std::bind_front(record, std::cref(options)));
}

}  // namespace sonde
