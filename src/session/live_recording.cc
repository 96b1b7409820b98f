#include "session/live_recording.h"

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
#include "session/heap_attachment.h"
#include "session/heap_obstacles.h"
#include "session/program_accounts.h"
#include "session/symbol_places.h"
#include "session/valgrind_engine.h"
#include "source/perf/perf_access.h"
#include "source/perf/perf_source.h"
#include "source/poll/interpreter_sampler.h"
#include "source/poll/poll_source.h"
#include "store/firefox_writer.h"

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

// Null if there is none.
const char* option_that_needs_perf(const RecordOptions& options) {
  if (options.sampling.is_whole_system) return "--all";
  if (options.wants_faults) return "--faults";
  if (options.sampling.wants_scheduler) return "--sched";
  if (options.sampling.wants_rss) return "--rss";
  if (options.making.ingest.per_cpu_threads) return "--per-cpu-threads";
  return options.sampling.extra_events.empty() ? nullptr : "--event";
}

// A recording of the whole system enters no program.
bool reads_runtimes(const RecordOptions& options) {
  return !options.is_native_only && !options.sampling.is_whole_system;
}

// Perf events if they are allowed, and else polling, with a note on its drawbacks. Throws if the
// options need more than the sampler has.
std::unique_ptr<Sampler> open_sampler(const RecordOptions& options,
                                      const std::vector<int32_t>& pids, RuntimeTracker& sink,
                                      Diagnostics& diagnostics) {
  using enum RecordOptions::SamplerChoice;
  SamplingRequest request = options.sampling;
  const std::optional<Denial> denial =
      options.sampler == kAuto ? try_perf_ability(PerfAbility::kOwnPrograms) : std::nullopt;
  if (options.sampler != kPoll && !denial) {
    for (const int32_t pid : pids.empty() ? pids : list_process_trees(pids)) {
      request.attached_thread_count += list_threads(pid).size();
    }
    const auto open_perf = [&](EventSink& next) {
      return std::make_unique<PerfSource>(request, next, diagnostics, sink);
    };
    if (!reads_runtimes(options)) return open_perf(sink);
    return std::make_unique<InterpreterSampler>(open_perf, sink, diagnostics);
  }

  if (const char* option = option_that_needs_perf(options)) {
    if (denial) fail("cannot record: {} needs perf events, but {}", option, denial->as_clause());
    throw UsageError(fmt::format("{} needs perf events, and not --sampler poll", option));
  }
  if (denial) {
    diagnostics.note(
        fmt::format("Perf events would give more samples at less cost, and exact waits, but {}.",
                    denial->as_clause()));
  }
  const PollingRequest polling{options.has_own_rate ? request.rate_hz : PollSource::kDefaultRateHz,
                               request.stack_bytes, !request.skips_fault_counts};
  return std::make_unique<PollSource>(polling, sink, diagnostics);
}

std::string name_of_attached_recording(const std::vector<int32_t>& pids) {
  std::vector<std::string> names;
  for (const int32_t pid : pids) {
    names.push_back(fmt::format("{} (pid {})", read_task_name(pid).value_or(""), pid));
  }
  return pids.empty() ? "the whole system" : absl::StrJoin(names, ", ");
}

}  // namespace

LiveRecording::LiveRecording(const LaunchOptions& options, Observer& observer)
    : making_(options.making),
      observer_(observer),
      finder_(make_file_finder(making_.symbols, observer)),
      next_seal_ns_(monotonic_now_ns() + kSegmentNs) {
  OutputFile::check_writable(making_.output_path);
  profile_.recording.command =
      launched_command_to_save(options.command.arguments, making_.ingest.kept_arguments);
  progress_.emplace(making_.output_path, profile_, observer);
  supervisor_.emplace(options, profile_, observer);
}

void LiveRecording::rethrow_naming_partial_file(const std::exception& error) {
  if (progress_->path().empty()) throw;
  const bool is_out_of_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  profile_ = {};  // frees memory for the message
  fail("{}; what was saved while recording is in {}",
       is_out_of_memory ? "out of memory" : error.what(), progress_->path());
}

void LiveRecording::seal_segment_if_due(Ingestor& ingestor) {
  constexpr int64_t kTimePerSavingTime = 20;
  const int64_t now_ns = monotonic_now_ns();
  if (now_ns < next_seal_ns_) return;
  const int64_t start_cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
  ingestor.seal_segment(now_ns);
  const bool has_folded_again = span_budget_.apply(profile_);
  // A heap profile holds running sums, which all change, so its partial file is written anew.
  progress_->save_segment(has_folded_again || profile_.heap);
  const int64_t cost_ns = profile_.heap ? clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns : 0;
  next_seal_ns_ = now_ns + std::max(kSegmentNs, cost_ns * kTimePerSavingTime);
}

void LiveRecording::record(const RecordOptions& options) try {
  using enum Pipeline::Preloading;
  const bool is_whole_system = options.sampling.is_whole_system;
  // A whole system has thousands of binaries mapped. Few will run, most of those get one sample,
  // and reading them would show up in the profile.
  IngestOptions ingest = making_.ingest;
  ingest.opens_files_lazily = is_whole_system;
  Pipeline pipeline(profile_, ingest, finder_, is_whole_system ? kNever : kOnIdleCpu);
  Ingestor& ingestor = pipeline.ingestor();
  sample(options, {ingestor, std::bind_front(&Ingestor::start_at, &ingestor),
                   [&] { seal_segment_if_due(ingestor); }});
  supervisor_->stop();
  pipeline.finish_ingesting(supervisor_->end_clock_ns());
  if (supervisor_->pid() != 0) check_against_accounts(profile_, options, supervisor_->pid());
  const std::optional<Outcome>& outcome = profile_.recording.outcome;
  const bool has_account = outcome && !is_whole_system && profile_.diagnostics.lost() == 0;
  pipeline.finish_profile(
      observer_, has_account ? std::optional(outcome->user_ns + outcome->system_ns) : std::nullopt);
} catch (const std::exception& error) {
  rethrow_naming_partial_file(error);
}

WindowKeeper::Result LiveRecording::record_windows(const RecordOptions& options) {
  IngestOptions ingest = making_.ingest;
  ingest.opens_files_lazily = options.sampling.is_whole_system;
  WindowKeeper keeper(options, observer_);
  WindowCutter cutter(profile_, ingest, finder_, keeper.plan());
  sample(options, {cutter, std::bind_front(&WindowCutter::start_at, &cutter),
                   [&] { cutter.keep_up(monotonic_now_ns()); }});
  supervisor_->stop();
  cutter.finish(supervisor_->end_clock_ns());
  WindowKeeper::Result result = keeper.finish();
  profile_ = std::move(result.last);
  return result;
}

void LiveRecording::sample(const RecordOptions& options, const Destination& destination) {
  raise_open_file_limit();  // for rings, events, and the files that we hold for each process
  // Setting up is mostly waiting for the kernel. Later, even an idle thread slows the program.
  if (geteuid() == 0) finder_.kernel_symbols().read_ahead();
  const std::vector<int32_t> pids = find_processes(options.pids);
  RuntimeTracker runtimes({reads_runtimes(options), pids.empty()}, destination.sink,
                          profile_.diagnostics);
  const std::unique_ptr<Sampler> source =
      open_sampler(options, pids, runtimes, profile_.diagnostics);
  finder_.kernel_symbols().stop_reading_ahead();
  if (options.sampling.is_whole_system || !pids.empty()) {
    source->prepare_to_attach(pids);
    destination.start_at(monotonic_now_ns());
    source->start_attached(pids);
  }
  const Supervisor::Feed feed{source.get(), destination.after_delivery};
  if (options.command.arguments.empty()) {
    profile_.recording.name = name_of_attached_recording(pids);
    observer_.on_note(fmt::format("recording {}. Ctrl-C stops{}.", profile_.recording.name,
                                  options.windows.show ? "" : " and saves"));
    supervisor_->follow(pids, feed);
  } else {
    Command command = options.command;
    source->add_settings(path_of_command(command), command.settings);
    supervisor_->run(command, feed, [&](int32_t pid) {
      if (!options.sampling.is_whole_system) source->follow_from_exec(pid);
      destination.start_at(monotonic_now_ns());
    });
  }
  source->finish();
}

void LiveRecording::record(const HeapOptions& options) try {
  if (options.uses_valgrind) return record_with_valgrind(options, *supervisor_, profile_);
  if (!options.pid) refuse_unreachable_program(options.command);
  raise_open_file_limit();  // for the files that we hold for each process
  const PreloadableLibrary agent("libsonde-agent.so");
  Pipeline pipeline(profile_, making_.ingest, finder_, Pipeline::Preloading::kAtOnce);
  Ingestor& ingestor = pipeline.ingestor();
  HeapSource source(
      {options.mode, !options.is_native_only, bool(options.pid), options.sample_bytes}, ingestor,
      profile_.diagnostics);
  if (options.sample_bytes != 0) {
    profile_.diagnostics.note(fmt::format(
        "All figures are estimates, from one sample in {} bytes. Each is within its ± of the truth "
        "19 times in 20.",
        options.sample_bytes));
  }
  if (options.pid) {
    follow_heap(find_processes({*options.pid})[0], agent.path(), source, ingestor);
    pipeline.finish_ingesting(supervisor_->end_clock_ns());
    return pipeline.finish_profile(observer_);
  }
  const Supervisor::Feed feed{&source, [&] { seal_segment_if_due(ingestor); }};
  // The agent comes first, to intercept the calls to an allocator that is preloaded too.
  Command command = options.command;
  preload_first(agent.path(), command.settings);
  command.settings.push_back(source.channel_setting());
  supervisor_->run(command, feed, [&](int32_t /*pid*/) { ingestor.start_at(monotonic_now_ns()); });
  const HeapPrograms programs = source.finish();
  supervisor_->stop();

  pipeline.finish_ingesting(supervisor_->end_clock_ns());
  for (const std::string& path : programs.loaded) {
    if (!programs.instrumented.contains(path)) profile_.heap->uninstrumented.push_back(path);
  }
  add_final_peak(profile_);
  note_survivors(profile_, supervisor_->pid());
  note_unseen_memory(profile_, options.command, programs);
  pipeline.finish_profile(observer_);
} catch (const std::exception& error) {
  rethrow_naming_partial_file(error);
}

void LiveRecording::follow_heap(int32_t pid, const std::string& agent_path, HeapSource& source,
                                Ingestor& ingestor) {
  profile_.recording.name = name_of_attached_recording({pid});
  ingestor.start_at(monotonic_now_ns());
  HeapAttachment attachment(pid, agent_path, source);
  observer_.on_note(fmt::format("recording {}. Ctrl-C stops and saves.", profile_.recording.name));
  Supervisor::Feed feed{&source};
  feed.after_delivery = [&] {
    feed.has_ended = !attachment.keep_up(profile_.diagnostics);
    if (attachment.has_entered()) seal_segment_if_due(ingestor);
  };
  supervisor_->follow({pid}, feed);
  source.finish();
  attachment.leave();
  supervisor_->stop();
  profile_.diagnostics.note("Blocks from before sonde attached are not counted.");
}

size_t LiveRecording::save() try {
  const size_t json_bytes = save_profile(profile_, making_.output_path);
  progress_->remove();
  return json_bytes;
} catch (const Error& error) {
  fail("{}; {}", error.what(), save_elsewhere());
}

// Returns a clause that says what became of the recording.
std::string LiveRecording::save_elsewhere() {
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

LiveRecording::Exit LiveRecording::see_program_out() {
  const Exit exit{supervisor_->exit_status(), supervisor_->was_told_to_exit()};
  supervisor_.reset();
  return exit;
}

}  // namespace sonde
