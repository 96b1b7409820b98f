#pragma once

#include <csignal>
#include <optional>

#include "base/file.h"

namespace sonde {

struct ReceivedSignal {
  int number = 0;
  // Ctrl-C and Ctrl-\ go to the whole foreground group, so a child has had them too.
  bool from_keyboard = false;
};

// While it exists, the signals that would end us are queued instead, and so is SIGCHLD. Make it
// before any thread, since threads inherit the mask.
class SignalInbox {
 public:
  SignalInbox();
  SignalInbox(const SignalInbox&) = delete;
  SignalInbox& operator=(const SignalInbox&) = delete;
  ~SignalInbox();

  // Readable when a signal waits.
  int fd() const { return fd_.get(); }
  std::optional<ReceivedSignal> take();

  // Gives the caller the signal state that we started with. Safe between fork and exec.
  void restore_original_state() const;

 private:
  sigset_t original_mask_{};
  sighandler_t original_child_handler_ = SIG_DFL;
  UniqueFd fd_;
};

}  // namespace sonde
