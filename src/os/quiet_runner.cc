#include "os/quiet_runner.h"

#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "base/clock.h"
#include "base/text.h"
#include "os/launching.h"

namespace sonde {
namespace {

sigset_t current_signal_mask() {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return mask;
}

UniqueFd watch_children() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  UniqueFd fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) fail("cannot watch for signals: {}", errno_text());
  return fd;
}

}  // namespace

QuietRunner::QuietRunner()
    : original_mask_(current_signal_mask()), child_events_(watch_children()) {}

// After a fork, the time that exec takes to free the copy of us would be charged to the program.
int32_t QuietRunner::spawn(std::vector<std::string>& arguments) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, errors_.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &original_mask_);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0].c_str(), &actions, &attributes,
                                 as_c_strings(arguments).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOEXEC && arguments[0] != "/bin/sh") {
    // A script without a first line that names its interpreter. A shell and execvp run those too.
    arguments.insert(arguments.begin(), {"/bin/sh", "-c", R"(exec "$0" "$@")"});
    return spawn(arguments);
  }
  if (error != 0) throw launch_error(arguments[0], error);
  return pid;
}

// A program that outlasts one request gets SIGTERM at the second, and SIGKILL at the third.
void QuietRunner::pass_on_signals(int32_t pid) {
  while (const std::optional<ReceivedSignal> received = inbox_.take()) {
    if (!received->would_end_us) continue;
    if (ending_signal_ == 0) ending_signal_ = received->number;
    if (++request_count_ > 1) {
      kill(pid, request_count_ == 2 ? SIGTERM : SIGKILL);
    } else if (!received->is_keystroke()) {  // the terminal has sent that to the program too
      kill(pid, received->number);
    }
  }
}

QuietRunner::Run QuietRunner::run(std::vector<std::string> arguments) {
  errors_ = UniqueFd(memfd_create("stderr", MFD_CLOEXEC));
  if (!errors_) fail("cannot make a file in memory: {}", errno_text());
  const int64_t start_ns = monotonic_now_ns();
  const int32_t pid = spawn(arguments);
  int status = 0;
  rusage usage{};
  while (wait4(pid, &status, WNOHANG, &usage) == 0) {
    std::array<pollfd, 2> watched{{{inbox_.fd(), POLLIN}, {child_events_.get(), POLLIN}}};
    poll(watched.data(), watched.size(), -1);
    signalfd_siginfo ignored{};
    TEMP_FAILURE_RETRY(read(child_events_.get(), &ignored, sizeof ignored));
    pass_on_signals(pid);
  }
  const auto in_ns = [](timeval time) {
    return time.tv_sec * kNsPerSecond + time.tv_usec * kNsPerUs;
  };
  Run result{outcome_of(status), monotonic_now_ns() - start_ns};
  result.outcome.user_ns = in_ns(usage.ru_utime);
  result.outcome.system_ns = in_ns(usage.ru_stime);
  return result;
}

std::vector<std::string> QuietRunner::last_errors() const {
  constexpr uint64_t kMostBytes = 4096;
  const uint64_t size = file_size(errors_.get());
  const std::string text = read_at(errors_.get(), size - std::min(size, kMostBytes), kMostBytes);
  std::string_view rest = text;
  if (size > kMostBytes && contains(trim(rest), "\n")) take_until(rest, '\n');
  std::vector<std::string> lines;
  for_each_line(rest, [&](std::string_view line) { lines.emplace_back(line); });
  return lines;
}

int QuietRunner::ending_signal() {
  while (const std::optional<ReceivedSignal> received = inbox_.take()) {
    if (received->would_end_us && ending_signal_ == 0) ending_signal_ = received->number;
  }
  return ending_signal_;
}

}  // namespace sonde
