#include <unistd.h>

#include <algorithm>
#include <future>

#include "analysis/wait_kinds.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/profile_output.h"
#include "cli/program_accounts.h"
#include "cli/sampler_choice.h"
#include "cli/terminal.h"
#include "ingest/ingestor.h"
#include "os/machine.h"
#include "os/procfs.h"
#include "source/ptrace/job_control.h"
#include "symbols/symbolicate.h"

namespace sonde {
namespace {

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

// Ctrl-Z is left to that thread, which may need to hold it back.
template <class Work>
auto in_thread_of_its_own(Work work) {
  auto result = std::async(std::launch::async, work);
  const JobControl ours_is_held_back;
  return result.get();
}

// Returns when the recording ended, and why.
std::pair<int64_t, Ending> sample(const RecordOptions& options, const FileFinder& finder,
                                  ProgramRun& program, Ingestor& ingestor, Profile& profile) {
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
    program.run(options.command, supervisor, [&](int32_t pid) {
      if (!options.whole_system) source->follow_from_exec(pid);
      ingestor.start_at(monotonic_now_ns());
    });
  }
  const int64_t end_ns = monotonic_now_ns();
  source->finish();
  return {end_ns, supervisor.ending()};
}

}  // namespace

int run(const RecordOptions& options) {
  return record_and_save(options, options.making,
                         [&](const FileFinder& finder, ProgramRun& program, Profile& profile) {
                           Ingestor ingestor(profile, ingest_options_for(options), finder);
                           // The polling sampler lets go of the program when its thread ends.
                           const auto [end_ns, ending] = in_thread_of_its_own(
                               [&] { return sample(options, finder, program, ingestor, profile); });
                           program.stop(ending);
                           CodeFiles files = ingestor.finish(end_ns);
                           if (program.pid() != 0) {
                             check_against_accounts(profile, options, program.pid());
                           }
                           show_progress("Reading symbols");
                           symbolicate(profile, std::move(files), finder,
                                       options.making.jit_markers);
                           classify_waits(profile);
                         });
}

}  // namespace sonde
