#pragma once

#include "model/profile.h"
#include "session/options.h"
#include "session/supervisor.h"

namespace sonde {

// The program of a recording: it is started as often as was asked, and seen to its end. How it
// ended goes into the profile.
class ProgramRun {
 public:
  ProgramRun(const LaunchOptions& options, Profile& profile, Observer& observer)
      : options_(options),
        profile_(profile),
        observer_(observer),
        signals_(options.command.arguments) {
    if (!options.command.arguments.empty()) job_control_.emplace();
  }

  SignalRelay& signals() { return signals_; }
  // 0 if none was started.
  int32_t pid() const { return child_ ? child_->pid() : 0; }

  // `prepare(pid)` is called each time, while the new process is held before its exec.
  void run(const Command& command, Supervisor& supervisor,
           const std::function<void(int32_t)>& prepare);
  // Call when the recording is over. If the time limit or a second Ctrl-C ended it, the program is
  // sent SIGTERM.
  void stop(const Ending& ending);
  // Waits for the program, unless it ignores what was meant to end it. 0 if none was started.
  int exit_status();

  // SIGTERM and SIGHUP mean that nobody is waiting for a viewer.
  bool was_told_to_exit() const;

 private:
  int64_t elapsed_ns() const;
  void add_outcome(Outcome outcome);
  // Returns a sentence about it, which is empty if it sent nothing.
  std::string end_program_if_due();
  void wait_for_program(int64_t deadline_ns);
  void see_program_out();

  const LaunchOptions& options_;
  Profile& profile_;
  Observer& observer_;
  SignalRelay signals_;  // must live until the profile is saved, so that no signal can lose it
  std::optional<JobControl> job_control_;  // while a program of ours is recorded
  std::shared_ptr<Child> child_;
  Ending ending_;
  bool is_being_ended_ = false;  // by us
  bool is_left_running_ = false;
};

}  // namespace sonde
