#include "os/child.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>

#include "os/inherited_memory.h"
#include "os/own_resources.h"

namespace sonde {
namespace {

std::vector<std::string> environment_with(const std::vector<std::string>& settings) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry; ++entry) environment.emplace_back(*entry);
  for (const std::string& setting : settings) {
    const std::string prefix = setting.substr(0, setting.find('=') + 1);
    std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(prefix); });
    environment.push_back(setting);
  }
  return environment;
}

}  // namespace

Child::Child(const Command& command, const SignalInbox& signals) : program_(command.arguments[0]) {
  // Other threads may hold the allocator's lock at the fork, so the child must not allocate.
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_with(command.settings);
  std::vector<char*> c_arguments = as_c_strings(arguments);
  std::vector<char*> c_environment = as_c_strings(environment);

  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    fail("cannot start {}: {}", program_, errno_text());
  }
  channel_ = UniqueFd(ends[0]);
  const UniqueFd childs_end(ends[1]);
  const InheritedMemory memory(c_arguments.data(), c_environment.data());
  pid_ = fork();
  if (pid_ < 0) fail("cannot start {}: {}", program_, errno_text());
  if (pid_ == 0) {
    channel_.reset();
    if (command.prints_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
    restore_limit_and_priority();
    char go = 0;
    if (TEMP_FAILURE_RETRY(read(childs_end.get(), &go, 1)) != 1) _exit(kNotFoundStatus);
    // Not before: a signal to the group would kill it while its recording is being set up.
    signals.restore_original_state();
    memory.drop_and_exec(childs_end.get(), kNotFoundStatus);
  }
}

Child::~Child() {
  if (!channel_) return;
  channel_.reset();
  waitpid(pid_, nullptr, 0);
}

void Child::release() {
  send(channel_.get(), "", 1, MSG_NOSIGNAL);
  TEMP_FAILURE_RETRY(read(channel_.get(), &bytes_before_exec_, sizeof bytes_before_exec_));
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(channel_.get(), &error, sizeof error)) != sizeof error) {
    channel_.reset();
    return;
  }
  throw launch_error(program_, error);
}

int32_t Child::group() const { return getpgid(pid_); }

bool Child::is_stopped() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0 &&
         info.si_code == CLD_STOPPED;
}

void Child::send_signal(int number, std::optional<uint64_t> value) const {
  const std::scoped_lock lock(reaping_mutex_);
  if (outcome_) return;
  if (value) {
    sigqueue(pid_, number, std::bit_cast<sigval>(*value));
  } else {
    kill(pid_, number);
  }
}

void Child::send_signal_to_group(int number) const {
  const std::scoped_lock lock(reaping_mutex_);
  if (!outcome_) killpg(pid_, number);
}

std::optional<Outcome> Child::outcome(const std::function<void()>& on_end) {
  siginfo_t info{};
  if (outcome_ || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return outcome_;
  // The kernel also reports the stops of a child that we trace, whatever the flags say.
  const bool has_ended = info.si_pid != 0 && info.si_code != CLD_TRAPPED;
  if (!has_ended) return std::nullopt;
  if (on_end) on_end();
  int status = 0;
  rusage usage{};
  const std::scoped_lock lock(reaping_mutex_);
  if (wait4(pid_, &status, WNOHANG, &usage) == pid_) {
    outcome_ = outcome_of(status, usage);
    // The kernel's figure covers what was left of the copy of us before its exec.
    const int64_t peak_bytes = usage.ru_maxrss * 1024;
    const bool is_programs_own = peak_bytes > bytes_before_exec_ + int64_t{kMiB};
    (is_programs_own ? outcome_->peak_resident_bytes : outcome_->peak_resident_bound_bytes) =
        peak_bytes;
  }
  return outcome_;
}

}  // namespace sonde
