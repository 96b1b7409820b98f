#include "session/supervisor.h"

#include <poll.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "os/procfs.h"

namespace sonde {
namespace {

// Nothing wakes us when a process that is not our child ends.
constexpr int64_t kLongestSleepNs = 100 * kNsPerMs;
// Most programs end at once on SIGTERM. A slow one does not hold up the profile.
constexpr int64_t kWaitBeforeSavingNs = 100 * kNsPerMs;
constexpr int64_t kWaitAfterSavingNs = 2 * kNsPerSecond;

// Batch systems send the two user signals to a whole job as a warning, and the job goes on.
bool ends_attached_recording(const ReceivedSignal& received) {
  return received.would_end_us && received.number != SIGUSR1 && received.number != SIGUSR2;
}

}  // namespace

Supervisor::Supervisor(const LaunchOptions& options, Profile& profile, Observer& observer)
    : options_(options),
      profile_(profile),
      observer_(observer),
      signals_(options.command.arguments) {
  if (!options.command.arguments.empty()) job_control_.emplace();
}

// The time that it takes to set up does not count.
void Supervisor::start_timer() {
  if (options_.duration_ns) policy_.set_time_limit(monotonic_now_ns() + *options_.duration_ns);
}

bool Supervisor::should_stop() const {
  return attached_signal_ != 0 || policy_.signal() != 0 ||
         monotonic_now_ns() >= policy_.stop_recording_at_ns();
}

void Supervisor::wait_and_deliver(const Feed& feed, int64_t deadline_ns) {
  const int64_t left_ns = std::clamp<int64_t>(deadline_ns - monotonic_now_ns(), 0, kLongestSleepNs);
  const int timeout_ms = static_cast<int>((left_ns + kNsPerMs - 1) / kNsPerMs);
  if (feed.source) {
    feed.source->wait_and_deliver(signals_.fd(), timeout_ms);
  } else {
    pollfd watched{signals_.fd(), POLLIN};
    poll(&watched, 1, timeout_ms);
  }
  if (feed.after_delivery) feed.after_delivery();
}

void Supervisor::take_signals_for_program() {
  for (const ReceivedSignal& received : signals_.take()) {
    // Read now, since a program often ignores a signal once it has begun to clean up after it.
    const TaskStatus status = read_task_status(pid()).value_or(TaskStatus());
    policy_.on_signal(received, status.ignores(received.number), monotonic_now_ns());
  }
}

void Supervisor::wait_for_news(int64_t deadline_ns) {
  wait_and_deliver({}, deadline_ns);
  take_signals_for_program();
}

void Supervisor::follow(const std::vector<int32_t>& pids, const Feed& feed) {
  start_timer();
  const int64_t start_ns = monotonic_now_ns();
  int64_t shown_seconds = -1;
  // Telling a zombie from a live process takes a read of /proc.
  constexpr int64_t kZombieCheckNs = 40 * kNsPerMs;
  int64_t next_check_ns = 0;
  const auto have_all_ended = [&] {
    if (monotonic_now_ns() < next_check_ns) return std::ranges::all_of(pids, task_is_gone);
    next_check_ns = monotonic_now_ns() + kZombieCheckNs;
    return std::ranges::none_of(pids, process_is_running);
  };
  while (!should_stop() && !feed.has_ended && (pids.empty() || !have_all_ended())) {
    const int64_t seconds = (monotonic_now_ns() - start_ns) / kNsPerSecond;
    if (std::exchange(shown_seconds, seconds) != seconds) {
      observer_.on_activity(fmt::format("Recorded {} s", seconds));
    }
    wait_and_deliver(feed, policy_.stop_recording_at_ns());
    for (const ReceivedSignal& received : signals_.take()) {
      if (ends_attached_recording(received)) attached_signal_ = received.number;
    }
  }
  end_clock_ns_ = monotonic_now_ns();
}

void Supervisor::follow_program(const Feed& feed) {
  const auto deliver_last_events = [&] { wait_and_deliver({feed.source}, 0); };
  while (!child_->outcome(deliver_last_events) &&
         monotonic_now_ns() < policy_.stop_recording_at_ns()) {
    wait_and_deliver(feed, policy_.stop_recording_at_ns());
    take_signals_for_program();
    job_control_->act(*child_);
  }
  end_clock_ns_ = monotonic_now_ns();
  take_signals_for_program();
}

void Supervisor::run(const Command& command, const Feed& feed,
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
    if (done == 1) start_timer();
    follow_program(feed);
    const std::optional<Outcome> outcome = child_->outcome();
    if (outcome) {
      add_outcome(*outcome);
      profile_.recording.runs.push_back(
          {{start_ns, elapsed_ns()}, outcome->user_ns + outcome->system_ns});
    }
    if (!outcome || done == options_.iteration_count || should_stop()) return;
    if (outcome->shell_status() != 0 && !options_.ignore_exit_code) {
      return profile_.diagnostics.note(
          fmt::format("Stopped after run {} of {}, which failed; --ignore-exit-code carries on.",
                      done, options_.iteration_count));
    }
  }
}

int64_t Supervisor::elapsed_ns() const {
  return monotonic_now_ns() - profile_.recording.start_clock_ns;
}

// The status is the last run's, and the times are those of all runs.
void Supervisor::add_outcome(Outcome outcome) {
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

std::string Supervisor::end_program_if_due() {
  if (is_being_ended_ || monotonic_now_ns() < policy_.end_program_at_ns()) return "";
  is_being_ended_ = true;
  if (policy_.program_has_had_sigterm()) return "";
  child_->send_signal(SIGTERM);
  return policy_.is_ended_by_time_limit()
             ? "The time was up, so the program was sent SIGTERM."
             : "The program carried on after the signal, so it was sent SIGTERM.";
}

void Supervisor::wait_for_program(int64_t deadline_ns) {
  while (!child_->outcome() && monotonic_now_ns() < deadline_ns) wait_for_news(deadline_ns);
}

void Supervisor::stop() {
  job_control_.reset();
  if (!child_ || child_->outcome()) return;
  if (policy_.reached_own_cpu_limit()) {
    profile_.diagnostics.note("sonde reached its limit on CPU time, and stopped recording early.");
  }
  if (const std::string note = end_program_if_due(); !note.empty()) {
    profile_.diagnostics.note(
        note, policy_.is_ended_by_time_limit() ? BlindSpot::kTimeLimit : BlindSpot::kNone);
  }
  // A stopped program cannot act on the signal that is to end it.
  if ((is_being_ended_ || policy_.signal() != 0) && child_->is_stopped()) {
    child_->send_signal(SIGCONT);
  }
  wait_for_program(monotonic_now_ns() + kWaitBeforeSavingNs);
  if (const std::optional<Outcome> outcome = child_->outcome()) add_outcome(*outcome);
}

// sonde's parent may tear down the program's terminal or container when sonde exits. So a program
// that is cleaning up, or has chosen to go on, gets all the time it takes.
void Supervisor::see_program_out() {
  const auto is_worth_waiting = [&] {
    return !child_->outcome() && !is_being_ended_ && !policy_.program_ignores_requests();
  };
  if (is_worth_waiting()) {
    observer_.on_note(fmt::format("waiting for the program (pid {}).", pid()));
  }
  while (is_worth_waiting()) {
    wait_for_news(policy_.end_program_at_ns());
    if (const std::string note = end_program_if_due(); !note.empty()) observer_.on_note(note);
  }
  wait_for_program(monotonic_now_ns() + kWaitAfterSavingNs);
  is_left_running_ = !child_->outcome();
  if (is_left_running_) {
    observer_.on_note(fmt::format("the program (pid {}) is still running.", pid()));
  }
}

int Supervisor::exit_status() {
  if (!child_) return 0;
  wait_for_news(0);  // takes the signals that came while we saved
  if (!is_left_running_) see_program_out();
  const int signal = policy_.signal();
  return child_->outcome()
      .value_or(Outcome{.signal = signal != 0 ? signal : SIGTERM})
      .shell_status();
}

bool Supervisor::was_told_to_exit() const {
  const int signal = child_ ? policy_.signal() : attached_signal_;
  return signal != 0 && signal != SIGINT;
}

}  // namespace sonde
