#include "cli/program_run.h"

#include "base/clock.h"
#include "base/note_phrases.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "os/procfs.h"

namespace sonde {
namespace {

// Most programs end at once on SIGTERM. A slow one does not hold up the profile.
constexpr int64_t kWaitBeforeSavingNs = 100 * kNsPerMs;
constexpr int64_t kWaitAfterSavingNs = 2 * kNsPerSecond;
constexpr int64_t kWaitForCleanUpNs = 10 * kNsPerSecond;

}  // namespace

void ProgramRun::run(const Command& command, Supervisor& supervisor,
                     const std::function<void(int32_t)>& prepare) {
  profile_.recording.name = base_name(options_.command.arguments[0]);
  for (size_t done = 1;; ++done) {
    int64_t start_ns = 0;
    try {
      child_.emplace(command, signals_);
      prepare(child_->pid());
      start_ns = elapsed_ns();
      child_->release([&] { supervisor.deliver_without_waiting(); });
    } catch (const Error& error) {
      if (done == 1) throw;
      child_.reset();
      return profile_.diagnostics.note(
          fmt::format("Run {} failed to start: {}.", done, error.what()));
    }
    supervisor.follow(*child_);
    const std::optional<Outcome> outcome = child_->outcome();
    if (outcome) {
      add_outcome(*outcome);
      profile_.recording.runs.push_back(
          {{start_ns, elapsed_ns()}, outcome->user_ns + outcome->system_ns});
    }
    if (!outcome || done == options_.iteration_count || supervisor.should_stop()) return;
    if (outcome->shell_status() != 0 && !options_.ignore_exit_code) {
      return profile_.diagnostics.note(
          fmt::format("Stopped after run {} of {}, which failed; --ignore-exit-code carries on.",
                      done, options_.iteration_count));
    }
  }
}

int64_t ProgramRun::elapsed_ns() const {
  return monotonic_now_ns() - profile_.recording.start_clock_ns;
}

// The status is the last run's, and the times are those of all runs.
void ProgramRun::add_outcome(Outcome outcome) {
  if (const std::optional<Outcome>& earlier = profile_.recording.outcome) {
    outcome.user_ns += earlier->user_ns;
    outcome.system_ns += earlier->system_ns;
    outcome.peak_resident_bytes =
        std::max(outcome.peak_resident_bytes, earlier->peak_resident_bytes);
  }
  profile_.recording.outcome = outcome;
}

void ProgramRun::stop(const Ending& ending) {
  stop_signal_ = ending.signal;
  if (!child_ || child_->outcome()) return;
  is_cleaning_up_ =
      !ending.was_by_keys && read_task_status(pid()).value_or(TaskStatus()).handles(stop_signal_);
  if (stop_signal_ == 0) {
    profile_.diagnostics.note(
        fmt::format("{}, so the program was sent SIGTERM.", phrase::kTimeWasUp));
  } else if (!is_cleaning_up_ && stop_signal_ != SIGTERM) {
    profile_.diagnostics.note("The program carried on after the signal, so it was sent SIGTERM.");
  }
  if (!is_cleaning_up_ && stop_signal_ != SIGTERM) child_->send_signal(SIGTERM);
  child_->send_signal(SIGCONT);  // a stopped program cannot act on it
  if (const auto outcome = wait_for_end(*child_, signals_, kWaitBeforeSavingNs)) {
    add_outcome(*outcome);
  }
}

int ProgramRun::exit_status() {
  if (!child_) return 0;
  const std::optional<Outcome> outcome =
      wait_for_end(*child_, signals_, is_cleaning_up_ ? kWaitForCleanUpNs : kWaitAfterSavingNs);
  if (!outcome) print_note(fmt::format("the program (pid {}) is still running.", pid()));
  return outcome.value_or(Outcome{.signal = stop_signal_ != 0 ? stop_signal_ : SIGTERM})
      .shell_status();
}

}  // namespace sonde
