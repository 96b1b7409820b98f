#include "os/signal_inbox.h"

#include <unistd.h>

#include "base/error.h"

namespace sonde {
namespace {

bool can_be_queued(int number, sighandler_t handler) {
  switch (number) {
    case SIGKILL:
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGCHLD:
    // A fault whose signal is blocked kills at once, without the handler. base/blob.cc installs one
    // for SIGBUS, and a sanitizer has installed its own by now.
    case SIGBUS: return false;
    case SIGSEGV:
    case SIGFPE:
    case SIGILL: return handler == SIG_DFL || handler == SIG_IGN;
    default: return true;
  }
}

bool ends_process(int number, sighandler_t handler) {
  if (number == SIGCONT || number == SIGURG || number == SIGWINCH) return false;
  // A script's `&` leaves SIGINT and SIGQUIT ignored, and the script may still send them to stop
  // us.
  return handler != SIG_IGN || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

UniqueFd open_signal_fd(const sigset_t& signals) {
  UniqueFd fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) fail("cannot watch for signals: {}", errno_text());
  return fd;
}

}  // namespace

ReceivedSignal decode_signal(const signalfd_siginfo& info) {
  return {
      .number = static_cast<int>(info.ssi_signo),
      .sender_pid = static_cast<int32_t>(info.ssi_pid),
      .is_from_kernel = info.ssi_code == SI_KERNEL,
      .value = info.ssi_code == SI_QUEUE ? std::optional<uint64_t>(info.ssi_ptr) : std::nullopt};
}

UniqueFd open_child_signal_fd() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return open_signal_fd(signals);
}

SignalInbox::SignalInbox() {
  sigset_t queued;
  sigemptyset(&queued);
  sigemptyset(&ending_);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    struct sigaction action {};
    // It fails for the numbers that libc keeps for itself.
    if (sigaction(number, nullptr, &action) != 0) continue;
    if (can_be_queued(number, action.sa_handler)) sigaddset(&queued, number);
    if (ends_process(number, action.sa_handler)) sigaddset(&ending_, number);
  }
  fd_ = open_signal_fd(queued);
  // If SIGCHLD is ignored, the kernel discards the child's exit status.
  original_child_handler_ = signal(SIGCHLD, SIG_DFL);
  sigset_t blocked = queued;
  sigaddset(&blocked, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &blocked, &original_mask_);
}

SignalInbox::~SignalInbox() {
  while (take()) {
  }
  restore_original_state();
}

std::optional<ReceivedSignal> SignalInbox::take() {
  for (signalfd_siginfo info{}; read(fd_.get(), &info, sizeof info) > 0;) {
    ReceivedSignal received = decode_signal(info);
    // The SIGPIPE or SIGXFSZ of a write of ours, which also fails with an errno.
    if (received.sender_pid == getpid()) continue;
    received.would_end_us = sigismember(&ending_, received.number) == 1;
    return received;
  }
  return std::nullopt;
}

void SignalInbox::restore_original_state() const {
  signal(SIGCHLD, original_child_handler_);
  pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
}

}  // namespace sonde
