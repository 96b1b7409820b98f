#pragma once

#include <functional>

#include "event/running_source.h"
#include "model/profile.h"
#include "os/job_control.h"
#include "os/signal_relay.h"
#include "session/observer.h"
#include "session/options.h"
#include "session/stop_policy.h"

namespace sonde {

// Keeps events flowing, and decides when a recording is over. Launches the program as often as was
// asked, waits for its end, and puts the outcome into the profile.
class Supervisor {
 public:
  // What has to be kept flowing. Without a source, the supervisor only waits.
  struct Feed {
    RunningSource* source = nullptr;
    std::function<void()> after_delivery;
    bool has_ended = false;  // `after_delivery` may set it, to end `follow`
  };

  Supervisor(const LaunchOptions& options, Profile& profile, Observer& observer);

  // Returns when the last run has ended, or when the recording must stop. `prepare(pid)` is
  // called for each run, while the new process is held before its exec.
  void run(const Command& command, const Feed& feed, const std::function<void(int32_t)>& prepare);
  // Returns when the recording must stop, or when `pids`, if any, have all ended.
  void follow(const std::vector<int32_t>& pids, const Feed& feed);
  // When `run` or `follow` ended.
  int64_t end_clock_ns() const { return end_clock_ns_; }
  // 0 if no program was started.
  int32_t pid() const { return child_ ? child_->pid() : 0; }

  // Call when the recording is over. If the time limit or a second Ctrl-C ended it, the program is
  // sent SIGTERM.
  void stop();
  // Waits for the program, unless it ignores what was meant to end it. 0 if none was started.
  int exit_status();

  // SIGTERM and SIGHUP mean that nobody is waiting for a viewer.
  bool was_told_to_exit() const;

 private:
  void start_timer();
  // Whether a signal or the time limit has asked for the end.
  bool should_stop() const;
  // Returns when a signal comes, the program changes its state or the deadline is reached, and
  // after a tenth of a second at most.
  void wait_and_deliver(const Feed& feed, int64_t deadline_ns);
  void take_signals_for_program();
  void wait_for_news(int64_t deadline_ns);
  void follow_program(const Feed& feed);
  int64_t elapsed_ns() const;
  void add_outcome(Outcome outcome);
  // Returns a note for the user, or "" if no signal was sent.
  std::string end_program_if_due();
  void wait_for_program(int64_t deadline_ns);
  void see_program_out();

  const LaunchOptions& options_;
  Profile& profile_;
  Observer& observer_;
  SignalRelay signals_;  // must live until the profile is saved, or a signal could kill sonde
  std::optional<JobControl> job_control_;  // while a program of ours is recorded
  std::shared_ptr<Child> child_;
  StopPolicy policy_;
  int64_t end_clock_ns_ = 0;
  int attached_signal_ = 0;      // the signal that ended `follow`, or 0
  bool is_being_ended_ = false;  // by us
  bool is_left_running_ = false;
};

}  // namespace sonde
