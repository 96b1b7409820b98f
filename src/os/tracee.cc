#include "os/tracee.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "os/machine.h"
#include "os/procfs.h"

namespace sonde {

bool seize_thread(int32_t tid) {
  constexpr long kOptions = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
  return ptrace(PTRACE_SEIZE, tid, 0L, kOptions) == 0;
}

void interrupt_thread(int32_t tid) { ptrace(PTRACE_INTERRUPT, tid, 0L, 0L); }

void resume_thread(int32_t tid, Resumption how, int signal) {
  constexpr std::array kRequests = {PTRACE_CONT, PTRACE_SYSCALL, PTRACE_LISTEN};
  ptrace(kRequests[static_cast<size_t>(how)], tid, 0L, long{signal});
}

std::optional<TraceeStop> peek_at_stop(int32_t tid) {
  using enum TraceeStop::Kind;
  siginfo_t info{};
  waitid(tid == 0 ? P_ALL : P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL);
  if (info.si_pid == 0) return std::nullopt;
  TraceeStop stop{info.si_pid};
  if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) return stop;
  const int signal = info.si_status & 0xff;
  const int event = info.si_status >> 8;
  if (event == 0) {
    stop.kind = signal == (SIGTRAP | 0x80) ? kSystemCall : kSignal;
    stop.signal = stop.kind == kSignal ? signal : 0;
  } else if (event == PTRACE_EVENT_STOP) {
    stop.kind = signal == SIGTRAP ? kInterrupted : kJobStopped;
  } else {
    stop.kind = event == PTRACE_EVENT_EXEC ? kExec : kNewTask;
  }
  return stop;
}

int32_t other_tid_of(const TraceeStop& stop) {
  // An exec from another thread changes the tid, and ptrace refuses the thread until the stop that
  // says so has been taken.
  siginfo_t info{};
  if (stop.kind == TraceeStop::Kind::kExec) {
    waitid(P_PID, stop.tid, &info, WSTOPPED | WNOHANG | __WALL);
  }
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, stop.tid, 0L, &message);
  return static_cast<int32_t>(message);
}

void release_ended_thread(int32_t tid) { waitpid(tid, nullptr, WNOHANG | __WALL); }

#ifdef __x86_64__

bool can_trace_this_architecture() { return true; }

std::optional<StoppedRegisters> read_stopped_registers(int32_t tid) {
  constexpr uint64_t kCodeSegmentOf64Bits = 0x33;
  user_regs_struct raw{};
  if (ptrace(PTRACE_GETREGS, tid, 0L, &raw) != 0) return std::nullopt;
  StoppedRegisters stopped{.call{static_cast<int64_t>(raw.orig_rax),
                                 static_cast<int64_t>(raw.rax),
                                 {raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8},
                                 raw.rip}};
  if (raw.cs != kCodeSegmentOf64Bits) {
    if (stopped.call.number >= 0) stopped.call.number = INT32_MAX;  // it has other numbers
    return stopped;
  }
  unsigned number = 0;
  for (const uint64_t value :
       {raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp, raw.r8, raw.r9,
        raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15, raw.rip}) {
    stopped.registers.set(number++, value);
  }
  return stopped;
}

void change_stopped_call(int32_t tid, const StoppedCall& call) {
  user_regs_struct raw{};
  if (ptrace(PTRACE_GETREGS, tid, 0L, &raw) != 0) return;
  raw.rax = call.result;
  raw.rdi = call.arguments[0];
  raw.rsi = call.arguments[1];
  raw.rdx = call.arguments[2];
  raw.rip = call.resume_address;
  ptrace(PTRACE_SETREGS, tid, 0L, &raw);
}

#else

bool can_trace_this_architecture() { return false; }
std::optional<StoppedRegisters> read_stopped_registers(int32_t /*tid*/) { return std::nullopt; }
void change_stopped_call(int32_t /*tid*/, const StoppedCall& /*call*/) {}

#endif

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
  const int error = seize_thread(pid) ? 0 : errno;
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, __WALL);
  return error;
}

}  // namespace sonde
