#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <cstdint>
#include <optional>

#include "base/file.h"

namespace sonde {

struct ReceivedSignal {
  int number = 0;
  int32_t sender_pid = 0;         // 0 for the kernel, and for a sender outside our pid namespace
  bool is_from_kernel = false;    // a terminal, a timer or a resource limit
  std::optional<uint64_t> value;  // if it was sent by sigqueue
  bool would_end_us = false;      // by the disposition that we were started with

  // Ctrl-C and Ctrl-\ go to the terminal's whole foreground group.
  bool is_keystroke() const { return is_from_kernel && (number == SIGINT || number == SIGQUIT); }
  // Our own RLIMIT_CPU. A program that we start has an allowance of its own.
  bool is_own_cpu_limit() const { return is_from_kernel && number == SIGXCPU; }
};

// Leaves `would_end_us` unset.
ReceivedSignal decode_signal(const signalfd_siginfo& info);

// A signalfd for SIGCHLD.
UniqueFd open_child_signal_fd();

// While it exists, the signals that others send are queued and have no other effect, except for
// SIGKILL, SIGBUS and those that stop a job. Make it before any thread: threads inherit the mask.
// SIGCHLD is only blocked, and can be read from `open_child_signal_fd`.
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
  const sigset_t& original_mask() const { return original_mask_; }

 private:
  sigset_t ending_{};
  sigset_t original_mask_{};
  sighandler_t original_child_handler_ = SIG_DFL;
  UniqueFd fd_;
};

}  // namespace sonde
