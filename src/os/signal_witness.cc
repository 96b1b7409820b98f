#include "os/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace sonde {
namespace {

// No longer than "sonde heap", so that the program's arguments fit after it.
constexpr const char* kWitnessName = "sigwitness";
// Only a witness that someone has stopped takes so long.
constexpr int kWitnessAnswerTimeoutMs = 1000;

// What replaces our own arguments in memory, where /proc/PID/cmdline reads them.
std::string witness_command_line(const std::vector<std::string>& shown_arguments) {
  std::string line = kWitnessName;
  for (const std::string& argument : shown_arguments) line += '\0' + argument;
  const size_t room_bytes = read_file("/proc/self/cmdline").value_or("").size();
  line.resize(room_bytes);
  if (!line.empty()) line.back() = '\0';
  return line;
}

void close_all_but_stdin() {
#ifdef SYS_close_range
  if (syscall(SYS_close_range, 1, ~0U, 0) == 0) return;
#endif
  for (long fd = sysconf(_SC_OPEN_MAX); --fd > 0;) close(static_cast<int>(fd));
}

[[noreturn]] void report_signals(int channel, const sigset_t& signals) {
  const int signal_fd = signalfd(-1, &signals, SFD_NONBLOCK);
  const auto report = [&](const ReceivedSignal& received) {
    send(channel, &received, sizeof received, MSG_NOSIGNAL);
  };
  for (;;) {
    std::array<pollfd, 2> watched{{{channel, POLLIN}, {signal_fd, POLLIN}}};
    poll(watched.data(), watched.size(), -1);
    char question = 0;
    const bool is_asked = watched[0].revents != 0;
    if (is_asked && read(channel, &question, 1) != 1) _exit(0);
    while (const std::optional<ReceivedSignal> received = read_signal(signal_fd)) report(*received);
    if (is_asked) report({});
  }
}

// It must not allocate: another thread may have held the allocator's lock at the fork.
[[noreturn]] void become_witness(int channel, const sigset_t& signals,
                                 const std::string& command_line) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_NAME, kWitnessName);
  std::ranges::copy(command_line, program_invocation_name);
  // Hides /proc/PID/exe, by which some versions of pidof would take it for sonde.
  prctl(PR_SET_DUMPABLE, 0);
  // The end of the channel also ends it, but not while it is stopped.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(channel, STDIN_FILENO);
  close_all_but_stdin();
  report_signals(STDIN_FILENO, signals);
}

}  // namespace

SignalWitness::SignalWitness(Place place, const sigset_t& signals,
                             const std::vector<std::string>& shown_arguments) {
  const std::string command_line = witness_command_line(shown_arguments);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  channel_ = UniqueFd(ends[0]);
  const UniqueFd witness_end(ends[1]);
  pid_ = fork();
  if (pid_ == 0) become_witness(witness_end.get(), signals, command_line);
  is_alive_ = pid_ > 0;
  group_ = place == Place::kInOurGroup ? getpgrp() : pid_;
  if (is_alive_) setpgid(pid_, group_);
}

SignalWitness::~SignalWitness() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

std::vector<ReceivedSignal> SignalWitness::take_reports() {
  std::vector<ReceivedSignal> reports;
  if (!is_alive_) return reports;
  // The kernel signals the members of a group one by one, under the lock of its task list. setpgid
  // takes that lock, so this call, which changes nothing, waits until all have their signal.
  const auto wait_for_group_signals = [&] { setpgid(pid_, group_); };
  wait_for_group_signals();
  const int timeout_ms = unanswered_count_ == 0 ? kWitnessAnswerTimeoutMs : 0;
  if (send(channel_.get(), "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1) ++unanswered_count_;
  pollfd watched{channel_.get(), POLLIN};
  while (is_alive_ &&
         TEMP_FAILURE_RETRY(poll(&watched, 1, unanswered_count_ > 0 ? timeout_ms : 0)) == 1) {
    ReceivedSignal report;
    is_alive_ = read(channel_.get(), &report, sizeof report) == sizeof report;
    if (report.number != 0) reports.push_back(report);
    if (report.number == 0 && --unanswered_count_ == 0) break;
  }
  wait_for_group_signals();
  return reports;
}

}  // namespace sonde
