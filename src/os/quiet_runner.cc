#include "os/quiet_runner.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "base/clock.h"
#include "base/text.h"
#include "os/launching.h"

namespace sonde {

// After a fork, the time that exec takes to free the copy of us would be charged to the program.
int32_t QuietRunner::spawn(std::vector<std::string>& arguments) {
  const SpawnOptions options{{SpawnOptions::kDevNull, SpawnOptions::kDevNull, errors_.get()},
                             &inbox_.original_mask()};
  int32_t pid = 0;
  const int error = spawn_program(arguments, options, pid);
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
  return {outcome_of(status, usage), monotonic_now_ns() - start_ns};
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
