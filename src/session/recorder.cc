#include "session/recorder.h"

#include <absl/strings/str_join.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/output_file.h"
#include "base/text.h"
#include "ingest/command_tracker.h"
#include "os/installation.h"
#include "os/own_resources.h"
#include "os/procfs.h"
#include "session/heap_obstacles.h"
#include "session/program_accounts.h"
#include "session/sampler_choice.h"
#include "session/saving.h"
#include "session/symbol_places.h"
#include "session/valgrind_engine.h"

namespace sonde {
namespace {

constexpr int64_t kSegmentNs = 400 * kNsPerMs;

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

std::string name_of_attached_recording(const std::vector<int32_t>& pids) {
  std::vector<std::string> names;
  for (const int32_t pid : pids) {
    names.push_back(fmt::format("{} (pid {})", read_task_name(pid).value_or(""), pid));
  }
  return pids.empty() ? "the whole system" : absl::StrJoin(names, ", ");
}

}  // namespace

Recorder::Recorder(const LaunchOptions& launch, const MakingOptions& making, Observer& observer)
    : making_(making),
      observer_(observer),
      finder_(make_file_finder(making.symbols, observer)),
      next_seal_ns_(monotonic_now_ns() + kSegmentNs) {
  OutputFile::check_writable(making.output_path);
  profile_.recording.command =
      launched_command_to_save(launch.command.arguments, making.ingest.kept_arguments);
  progress_.emplace(making.output_path, profile_, observer);
  program_.emplace(launch, profile_, observer);
}

void Recorder::record(const RecordOptions& options) {
  naming_partial_file_on_failure([&] { record_cpu(options); });
}

void Recorder::record(const HeapOptions& options) {
  if (options.uses_valgrind) return record_with_valgrind(options, *program_, profile_);
  naming_partial_file_on_failure([&] { record_heap_with_agent(options); });
}

void Recorder::naming_partial_file_on_failure(const std::function<void()>& record) {
  try {
    record();
  } catch (const std::exception& error) {
    if (progress_->path().empty()) throw;
    const bool is_out_of_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    profile_ = {};  // which makes room for the message
    fail("{}; what was saved while recording is in {}",
         is_out_of_memory ? "out of memory" : error.what(), progress_->path());
  }
}

void Recorder::seal_segment_if_due(Ingestor& ingestor) {
  constexpr int64_t kTimePerSavingTime = 20;
  const int64_t now_ns = monotonic_now_ns();
  if (now_ns < next_seal_ns_) return;
  const int64_t start_cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
  ingestor.seal_segment(now_ns);
  const bool has_folded_again = span_budget_.apply(profile_);
  // The accounts of a heap are sums, which all change. So each of its segments is the whole.
  progress_->save_segment(has_folded_again || profile_.heap);
  const int64_t cost_ns = profile_.heap ? clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns : 0;
  next_seal_ns_ = now_ns + std::max(kSegmentNs, cost_ns * kTimePerSavingTime);
}

void Recorder::record_cpu(const RecordOptions& options) {
  using enum Pipeline::Preloading;
  // A whole system has thousands of binaries mapped. Few will run, most of those get one sample,
  // and our reading of them would be in the profile.
  IngestOptions ingest = making_.ingest;
  ingest.opens_files_lazily = options.whole_system;
  Pipeline pipeline(profile_, ingest, finder_, options.whole_system ? kNever : kOnIdleCpu);
  const Ending ending = sample(options, pipeline.ingestor());
  program_->stop(ending);
  pipeline.finish_ingesting(ending.clock_ns);
  if (program_->pid() != 0) check_against_accounts(profile_, options, program_->pid());
  const std::optional<Outcome>& outcome = profile_.recording.outcome;
  const bool has_account = outcome && !options.whole_system && profile_.diagnostics.lost() == 0;
  pipeline.finish_profile(
      observer_, has_account ? std::optional(outcome->user_ns + outcome->system_ns) : std::nullopt);
}

Ending Recorder::sample(const RecordOptions& options, Ingestor& ingestor) {
  raise_open_file_limit();  // for rings, events, and the files that we hold for each process
  // Setting up is mostly waiting for the kernel. Later, even an idle thread slows the program.
  if (geteuid() == 0) finder_.kernel_symbols().read_ahead();
  const std::vector<int32_t> pids = find_processes(options.pids);
  const std::unique_ptr<Sampler> source =
      open_sampler(options, pids, ingestor, profile_.diagnostics);
  finder_.kernel_symbols().stop_reading_ahead();
  if (options.whole_system || !pids.empty()) {
    source->prepare_to_attach(pids);
    ingestor.start_at(monotonic_now_ns());
    source->start_attached(pids);
  }
  Supervisor supervisor(*source, program_->signals(), options.duration_ns,
                        [&] { seal_segment_if_due(ingestor); });
  if (options.command.arguments.empty()) {
    profile_.recording.name = name_of_attached_recording(pids);
    observer_.on_note(
        fmt::format("recording {}. Ctrl-C stops and saves.", profile_.recording.name));
    supervisor.follow(pids, observer_);
  } else {
    Command command = options.command;
    source->add_settings(path_of_command(command), command.settings);
    program_->run(command, supervisor, [&](int32_t pid) {
      if (!options.whole_system) source->follow_from_exec(pid);
      ingestor.start_at(monotonic_now_ns());
    });
  }
  source->finish();
  return supervisor.ending();
}

void Recorder::record_heap_with_agent(const HeapOptions& options) {
  refuse_unreachable_program(options.command);
  raise_open_file_limit();  // for the files that we hold for each process
  const PreloadableLibrary agent("libsonde-agent.so");
  Pipeline pipeline(profile_, making_.ingest, finder_, Pipeline::Preloading::kAtOnce);
  Ingestor& ingestor = pipeline.ingestor();
  HeapSource source(options.mode, ingestor, profile_.diagnostics);
  Supervisor supervisor(source, program_->signals(), options.duration_ns,
                        [&] { seal_segment_if_due(ingestor); });
  // The agent comes first, so that it stands in front of an allocator that is preloaded too.
  Command command = options.command;
  preload_first(agent.path(), command.settings);
  command.settings.push_back(source.channel_setting());
  program_->run(command, supervisor,
                [&](int32_t /*pid*/) { ingestor.start_at(monotonic_now_ns()); });
  const HeapPrograms programs = source.finish();
  program_->stop(supervisor.ending());

  pipeline.finish_ingesting(supervisor.ending().clock_ns);
  for (const std::string& path : programs.loaded) {
    if (!programs.instrumented.contains(path)) profile_.heap->uninstrumented.push_back(path);
  }
  add_final_peak(profile_);
  note_survivors(profile_, program_->pid());
  note_unseen_memory(profile_, options.command, programs);
  pipeline.finish_profile(observer_);
}

size_t Recorder::save() {
  try {
    const size_t json_bytes = save_profile(profile_, making_.output_path);
    progress_->remove();
    return json_bytes;
  } catch (const Error& error) {
    fail("{}; {}", error.what(), save_elsewhere());
  }
}

// Returns a clause that says what became of the recording.
std::string Recorder::save_elsewhere() {
  for (const std::string_view directory :
       {environment_value("TMPDIR"), std::string_view("/tmp"), std::string_view("/var/tmp"),
        environment_value("HOME")}) {
    if (directory.empty()) continue;
    const std::string path = fmt::format("{}/sonde-{}.json.gz", directory, random_hex(4));
    try {
      save_profile(profile_, path);
    } catch (const Error&) {
      continue;
    }
    progress_->remove();
    return "the profile is saved as " + path + " instead";
  }
  return progress_->path().empty() ? "it could not be saved elsewhere either"
                                   : "what was saved while recording is in " + progress_->path();
}

Recorder::Exit Recorder::see_program_out() {
  const Exit exit{program_->exit_status(), program_->was_told_to_exit()};
  program_.reset();
  return exit;
}

}  // namespace sonde
