#include "os/tracee.h"

#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "os/machine.h"
#include "os/procfs.h"

namespace sonde {

ThreadStop::ThreadStop(int32_t tid, const std::function<bool()>& may_stop) : tid_(tid) {
  constexpr int kQuickTries = 200;
  if (ptrace(PTRACE_SEIZE, tid, 0L, 0L) != 0) error_ = errno;
  if (error_ != 0 || !may_stop() || ptrace(PTRACE_INTERRUPT, tid, 0L, 0L) != 0) return;
  // The stop is not taken, only looked at: were we killed, the kernel would drop its signal. And a
  // wait without end could be for a main thread that has exited before the others.
  siginfo_t stop{};
  const int64_t deadline_ns = monotonic_now_ns() + kNsPerSecond;
  for (int tries = 0; stop.si_pid == 0 && monotonic_now_ns() < deadline_ns; ++tries) {
    tries < kQuickTries ? void(sched_yield())
                        : std::this_thread::sleep_for(std::chrono::microseconds(100));
    if (waitid(P_PID, tid, &stop, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return;
  }
  if (stop.si_pid == 0 || (stop.si_code != CLD_TRAPPED && stop.si_code != CLD_STOPPED)) return;
  is_stopped_ = true;
  is_ours_ = stop.si_status == (SIGTRAP | PTRACE_EVENT_STOP << 8);
  if (stop.si_status >> 8 == 0) signal_ = stop.si_status;
}

ThreadStop::~ThreadStop() {
  if (is_stopped_) ptrace(PTRACE_DETACH, tid_, 0L, long{signal_});
}

std::string explain_ptrace_denial(int error, bool is_own_child) {
  const int64_t scope = kernel_setting("yama/ptrace_scope").value_or(0);
  const int64_t needed_scope = is_own_child ? 1 : 0;
  const TaskStatus own = read_task_status(getpid()).value_or(TaskStatus());
  if (scope == 3) return "kernel.yama.ptrace_scope is 3, which only a reboot with another undoes";
  if (scope > needed_scope && geteuid() != 0) {
    return fmt::format(
        "kernel.yama.ptrace_scope is {}; run `sudo sysctl kernel.yama.ptrace_scope={}`", scope,
        needed_scope);
  }
  if (is_own_child && own.tracer_pid != 0) return "sonde is itself traced, and so are its children";
  if (is_own_child && own.has_seccomp_filter) {
    return "a seccomp filter denies it; in a container, add --cap-add SYS_PTRACE";
  }
  return fmt::format("{}{}", errno_text(error),
                     is_own_child ? "" : "; it may be another user's, or traced already");
}

int try_ptrace() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return errno;
  const UniqueFd reading(ends[0]);
  UniqueFd writing(ends[1]);
  const pid_t pid = fork();
  if (pid == 0) {
    writing.reset();
    char nothing = 0;
    _exit(static_cast<int>(read(reading.get(), &nothing, 1)));
  }
  if (pid < 0) return errno;
  const int error = ptrace(PTRACE_SEIZE, pid, 0L, 0L) == 0 ? 0 : errno;
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, __WALL);
  return error;
}

}  // namespace sonde
