#include "session/program_run.h"

#include "base/clock.h"
#include "base/text.h"

namespace sonde {
namespace {

// Most programs end at once on SIGTERM. A slow one does not hold up the profile.
constexpr int64_t kWaitBeforeSavingNs = 100 * kNsPerMs;
constexpr int64_t kWaitAfterSavingNs = 2 * kNsPerSecond;

}  // namespace

void ProgramRun::run(const Command& command, Supervisor& supervisor,
                     const std::function<void(int32_t)>& prepare) {
  profile_.recording.name = base_name(options_.command.arguments[0]);
  for (size_t done = 1;; ++done) {
    int64_t start_ns = 0;
    try {
      child_ = std::make_shared<Child>(command, signals_.inbox());
      prepare(child_->pid());
      signals_.pass_on_to(child_);
      start_ns = elapsed_ns();
      child_->release();
    } catch (const Error& error) {
      if (done == 1) throw;
      child_.reset();
      return profile_.diagnostics.note(
          fmt::format("Run {} failed to start: {}.", done, error.what()));
    }
    supervisor.follow(*child_, *job_control_);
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
    outcome.peak_resident_bound_bytes =
        std::max(outcome.peak_resident_bound_bytes, earlier->peak_resident_bound_bytes);
  }
  profile_.recording.outcome = outcome;
}

std::string ProgramRun::end_program_if_due() {
  const StopPolicy& policy = ending_.policy;
  if (is_being_ended_ || monotonic_now_ns() < policy.end_program_at_ns()) return "";
  is_being_ended_ = true;
  if (policy.program_has_had_sigterm()) return "";
  child_->send_signal(SIGTERM);
  return policy.is_ended_by_time_limit()
             ? "The time was up, so the program was sent SIGTERM."
             : "The program carried on after the signal, so it was sent SIGTERM.";
}

void ProgramRun::wait_for_program(int64_t deadline_ns) {
  while (!child_->outcome() && monotonic_now_ns() < deadline_ns) {
    wait_for_news(*child_, signals_, ending_.policy, deadline_ns);
  }
}

void ProgramRun::stop(const Ending& ending) {
  ending_ = ending;
  job_control_.reset();
  if (!child_ || child_->outcome()) return;
  if (ending_.policy.reached_own_cpu_limit()) {
    profile_.diagnostics.note("sonde reached its limit on CPU time, and stopped recording early.");
  }
  if (const std::string note = end_program_if_due(); !note.empty()) {
    profile_.diagnostics.note(
        note, ending_.policy.is_ended_by_time_limit() ? BlindSpot::kTimeLimit : BlindSpot::kNone);
  }
  // A stopped program cannot act on the signal that is to end it.
  if ((is_being_ended_ || ending_.policy.signal() != 0) && child_->is_stopped()) {
    child_->send_signal(SIGCONT);
  }
  wait_for_program(monotonic_now_ns() + kWaitBeforeSavingNs);
  if (const std::optional<Outcome> outcome = child_->outcome()) add_outcome(*outcome);
}

// Whoever waits for us is waiting for the program, and may tear down its terminal or its container
// when we exit. So a program that is cleaning up, or has chosen to go on, gets all the time it
// takes.
void ProgramRun::see_program_out() {
  const StopPolicy& policy = ending_.policy;
  const auto is_worth_waiting = [&] {
    return !child_->outcome() && !is_being_ended_ && !policy.program_ignores_requests();
  };
  if (is_worth_waiting()) {
    observer_.on_note(fmt::format("waiting for the program (pid {}).", pid()));
  }
  while (is_worth_waiting()) {
    wait_for_news(*child_, signals_, ending_.policy, policy.end_program_at_ns());
    if (const std::string note = end_program_if_due(); !note.empty()) observer_.on_note(note);
  }
  wait_for_program(monotonic_now_ns() + kWaitAfterSavingNs);
  is_left_running_ = !child_->outcome();
  if (is_left_running_) {
    observer_.on_note(fmt::format("the program (pid {}) is still running.", pid()));
  }
}

int ProgramRun::exit_status() {
  if (!child_) return 0;
  wait_for_news(*child_, signals_, ending_.policy, 0);  // of what came while we saved
  if (!is_left_running_) see_program_out();
  const int signal = ending_.policy.signal();
  return child_->outcome()
      .value_or(Outcome{.signal = signal != 0 ? signal : SIGTERM})
      .shell_status();
}

bool ProgramRun::was_told_to_exit() const {
  const int signal = child_ ? ending_.policy.signal() : ending_.attached_signal;
  return signal != 0 && signal != SIGINT;
}

}  // namespace sonde
