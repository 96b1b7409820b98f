#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "os/child.h"
#include "os/signal_matcher.h"
#include "os/signal_witness.h"

namespace sonde {

// Takes the signals that are sent to us, and passes on those that the program has not received
// itself. A thread of its own does that, so that it goes on while a profile is being saved.
// Make it on the main thread, before any other.
class SignalRelay {
 public:
  // `program_arguments` is empty if no program will be started.
  explicit SignalRelay(const std::vector<std::string>& program_arguments);
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay();

  const SignalInbox& inbox() const { return inbox_; }

  // Call just before the program's exec. The first program also gets what has come until then.
  void pass_on_to(std::shared_ptr<const Child> program);

  // Readable when a signal has come, or a child has changed its state.
  int fd() const { return wake_caller_.get(); }
  // What has come since the last call, whether or not it is passed on.
  std::vector<ReceivedSignal> take();

 private:
  void relay_until_stopped();
  // These three need the mutex.
  SignalRound read_round();
  void relay_round();
  // Does the work of the thread, if that has not yet read a signal.
  void catch_up();

  SignalInbox inbox_;
  std::optional<SignalWitness> group_witness_;
  std::optional<SignalWitness> outside_witness_;
  UniqueFd wake_caller_;  // a signalfd for SIGCHLD, so that a child's end needs no second thread
  UniqueFd wake_thread_;  // an eventfd

  std::mutex mutex_;  // for the inbox, the witnesses and what follows
  SignalMatcher matcher_;
  std::shared_ptr<const Child> program_;
  std::vector<ReceivedSignal> before_program_;
  std::vector<ReceivedSignal> untaken_;
  bool is_stopping_ = false;

  std::thread thread_;
};

}  // namespace sonde
