#include "os/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "os/installation.h"
#include "os/launching.h"
#include "os/witness_loop.h"

namespace sonde {
namespace {

// No longer than "sonde heap", so that the program's arguments fit after it.
constexpr const char* kWitnessName = "sigwitness";
// Only a witness that someone has stopped takes so long.
constexpr int kWitnessAnswerTimeoutMs = 1000;

// Empty if sonde was copied without it.
std::string find_witness_program() {
  try {
    return find_installed_file(kWitnessName);
  } catch (const Error&) {
    return "";
  }
}

// What replaces our own arguments in memory, where /proc/PID/cmdline reads them.
std::string witness_command_line(const std::vector<std::string>& arguments) {
  std::string line;
  for (const std::string& argument : arguments) line += argument + '\0';
  line.resize(read_file("/proc/self/cmdline").value_or("").size());
  if (!line.empty()) line.back() = '\0';
  return line;
}

void close_all_but_stdin() {
#ifdef SYS_close_range
  if (syscall(SYS_close_range, 1, ~0U, 0) == 0) return;
#endif
  for (long fd = sysconf(_SC_OPEN_MAX); --fd > 0;) close(static_cast<int>(fd));
}

// It must not allocate: another thread may have held the allocator's lock at the fork.
[[noreturn]] void become_witness(int channel, const std::string& program, char** arguments,
                                 const std::string& command_line) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_NAME, kWitnessName);
  std::ranges::copy(command_line, program_invocation_name);
  // The end of the channel also ends it, but not while it is stopped.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(channel, STDIN_FILENO);
  close_all_but_stdin();
  char* no_environment = nullptr;
  execve(program.c_str(), arguments, &no_environment);
  // A copy of sonde does the job too. This hides its /proc/PID/exe from all but root.
  prctl(PR_SET_DUMPABLE, 0);
  report_signals_forever();
}

}  // namespace

SignalWitness::SignalWitness(Place place, const std::vector<std::string>& shown_arguments) {
  const std::string program = find_witness_program();
  std::vector<std::string> arguments = shown_arguments;
  arguments.insert(arguments.begin(), kWitnessName);
  std::vector<char*> c_arguments = as_c_strings(arguments);
  const std::string command_line = witness_command_line(arguments);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  channel_ = UniqueFd(ends[0]);
  const UniqueFd witness_end(ends[1]);
  pid_ = fork();
  // Both sides set the group, since either may run first.
  if (pid_ >= 0 && place == Place::kInOwnGroup) setpgid(pid_, 0);
  if (pid_ == 0) become_witness(witness_end.get(), program, c_arguments.data(), command_line);
  is_alive_ = pid_ > 0;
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
  const auto wait_for_group_signals = [&] { setpgid(pid_, getpgid(pid_)); };
  wait_for_group_signals();
  const int timeout_ms = unanswered_count_ == 0 ? kWitnessAnswerTimeoutMs : 0;
  if (send(channel_.get(), "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1) ++unanswered_count_;
  pollfd watched{channel_.get(), POLLIN};
  while (is_alive_ &&
         TEMP_FAILURE_RETRY(poll(&watched, 1, unanswered_count_ > 0 ? timeout_ms : 0)) == 1) {
    signalfd_siginfo report{};
    is_alive_ = read(channel_.get(), &report, sizeof report) == sizeof report;
    if (report.ssi_signo != 0) reports.push_back(decode_signal(report));
    if (report.ssi_signo == 0 && --unanswered_count_ == 0) break;
  }
  wait_for_group_signals();
  return reports;
}

}  // namespace sonde
