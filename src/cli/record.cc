#include <unistd.h>

#include <algorithm>

#include "analysis/wait_kinds.h"
#include "base/clock.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/profile_output.h"
#include "cli/program_accounts.h"
#include "cli/supervisor.h"
#include "cli/symbol_places.h"
#include "cli/terminal.h"
#include "cli/viewer_server.h"
#include "ingest/ingestor.h"
#include "os/machine.h"
#include "os/procfs.h"
#include "symbols/symbolicate.h"

namespace sonde {
namespace {

// Most programs end at once on SIGTERM. A slow one does not hold up the profile.
constexpr int64_t kWaitBeforeSavingNs = 100 * kNsPerMs;
constexpr int64_t kWaitAfterSavingNs = 2 * kNsPerSecond;
constexpr int64_t kWaitForCleanUpNs = 10 * kNsPerSecond;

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

class Recorder {
 public:
  Recorder(const RecordOptions& options, const FileFinder& finder, Profile& profile)
      : options_(options),
        finder_(finder),
        profile_(profile),
        ingestor_(profile, ingest_options_for(options), finder) {}

  // Returns the exit status.
  int record_and_save() {
    record();
    CodeFiles files = ingestor_.finish(end_ns_);
    if (child_) check_against_accounts(profile_, options_, child_->pid());
    show_progress("Reading symbols");
    symbolicate(profile_, std::move(files), finder_, options_.making.jit_markers);
    classify_waits(profile_);
    save_and_summarize(profile_, options_.making);
    return child_ ? status_of_program() : 0;
  }

  // SIGTERM and SIGHUP mean that nobody is waiting for a viewer.
  bool was_told_to_exit() const { return stop_signal_ != 0 && stop_signal_ != SIGINT; }

 private:
  void record() {
    raise_open_file_limit();  // for rings, events, and the files that we hold for each process
    // Setting up is mostly waiting for the kernel. Later, even an idle thread slows the program.
    if (geteuid() == 0) finder_.kernel_symbols().read_ahead();
    const std::vector<int32_t> pids = find_processes(options_.pids);
    SamplingRequest request = options_.sampling;
    for (const int32_t pid : pids.empty() ? pids : list_process_trees(pids)) {
      request.thread_count += list_threads(pid).size();
    }
    LiveSource source(request, ingestor_, profile_.diagnostics);
    finder_.kernel_symbols().stop_reading_ahead();
    if (options_.whole_system || !pids.empty()) {
      source.prepare_to_attach(pids);
      ingestor_.start_at(monotonic_now_ns());
      source.start_attached(pids);
    }
    Supervisor supervisor(source, signals_, options_.duration_ns);
    if (options_.command.arguments.empty()) {
      name_attached_recording(pids);
      supervisor.follow(pids);
    } else {
      run_iterations(source, supervisor);
    }
    end_ns_ = monotonic_now_ns();
    source.finish();
    stop_signal_ = supervisor.stop_signal();
    is_cleaning_up_ =
        child_ && !supervisor.was_stopped_by_keys() && handles_signal(child_->pid(), stop_signal_);
    if (child_ && !child_->outcome()) end_program();
  }

  void name_attached_recording(const std::vector<int32_t>& pids) {
    std::vector<std::string> names;
    for (const int32_t pid : pids) {
      names.push_back(fmt::format("{} (pid {})", read_task_name(pid).value_or(""), pid));
    }
    profile_.recording.name = pids.empty() ? "the whole system" : join(names, ", ");
    print_note(fmt::format("recording {}. Ctrl-C stops and saves.", profile_.recording.name));
  }

  void run_iterations(LiveSource& source, Supervisor& supervisor) {
    const Command& command = options_.command;
    profile_.recording.command = command.arguments;
    profile_.recording.name = base_name(command.arguments[0]);
    for (size_t done = 1;; ++done) {
      try {
        child_.emplace(command, signals_);
        if (!options_.whole_system) source.follow_from_exec(child_->pid());
        ingestor_.start_at(monotonic_now_ns());
        child_->release();
      } catch (const Error& error) {
        if (done == 1) throw;
        child_.reset();
        return profile_.diagnostics.note(
            fmt::format("Run {} failed to start: {}.", done, error.what()));
      }
      supervisor.follow(*child_);
      const std::optional<Outcome> outcome = child_->outcome();
      if (outcome) add_outcome(*outcome);
      if (!outcome || done == options_.iteration_count || supervisor.should_stop()) return;
      if (outcome->shell_status() != 0 && !options_.ignore_exit_code) {
        return profile_.diagnostics.note(
            fmt::format("Stopped after run {} of {}, which failed; --ignore-exit-code carries on.",
                        done, options_.iteration_count));
      }
    }
  }

  // The status is the last run's, and the times are those of all runs.
  void add_outcome(Outcome outcome) {
    if (const std::optional<Outcome>& earlier = profile_.recording.outcome) {
      outcome.user_ns += earlier->user_ns;
      outcome.system_ns += earlier->system_ns;
      outcome.peak_resident_bytes =
          std::max(outcome.peak_resident_bytes, earlier->peak_resident_bytes);
    }
    profile_.recording.outcome = outcome;
  }

  void end_program() {
    if (stop_signal_ == 0) {
      profile_.diagnostics.note("The time was up, so the program was sent SIGTERM.");
    } else if (!is_cleaning_up_ && stop_signal_ != SIGTERM) {
      profile_.diagnostics.note("The program carried on after the signal, so it was sent SIGTERM.");
    }
    if (!is_cleaning_up_ && stop_signal_ != SIGTERM) child_->send_signal(SIGTERM);
    child_->send_signal(SIGCONT);  // a stopped program cannot act on it
    if (const auto outcome = wait_for_end(*child_, signals_, kWaitBeforeSavingNs)) {
      add_outcome(*outcome);
    }
  }

  int status_of_program() {
    const std::optional<Outcome> outcome =
        wait_for_end(*child_, signals_, is_cleaning_up_ ? kWaitForCleanUpNs : kWaitAfterSavingNs);
    if (!outcome) print_note(fmt::format("the program (pid {}) is still running.", child_->pid()));
    return outcome.value_or(Outcome{.signal = stop_signal_ != 0 ? stop_signal_ : SIGTERM})
        .shell_status();
  }

  const RecordOptions& options_;
  const FileFinder& finder_;
  Profile& profile_;
  SignalInbox signals_;  // lives until the profile is saved, so that no signal can lose it
  Ingestor ingestor_;
  std::optional<Child> child_;
  int64_t end_ns_ = 0;
  int stop_signal_ = 0;
  bool is_cleaning_up_ = false;  // the program has a handler for that signal, and gets time for it
};

}  // namespace

int run(const RecordOptions& options) {
  OutputFile::check_writable(options.making.output_path);
  const FileFinder finder = make_file_finder(options.making.symbols);
  Profile profile;
  std::optional<Recorder> recorder(std::in_place, options, finder, profile);
  const int status = recorder->record_and_save();
  const bool serves = !recorder->was_told_to_exit() && should_serve(options.making);
  recorder.reset();
  if (serves) serve_profile(profile, options.making.server, finder);
  return status;
}

}  // namespace sonde
