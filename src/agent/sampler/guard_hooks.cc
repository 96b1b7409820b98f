#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "agent/hook.h"
#include "agent/sampler/sampled_thread.h"
#include "agent/sampler/tick_signal.h"

// The calls by which a program could come to notice the ticks, or be harmed by them.

namespace sonde::agent {
namespace {

// libc's sigaddset refuses our signal.
uint64_t& first_signals_of(sigset_t& set) { return *reinterpret_cast<uint64_t*>(&set); }

void leave_if_recording() {
  if (is_recording_this_process()) leave_recording();
}

// A filter may kill the process for any call that the program itself does not make.
void prepare_for_sandbox() {
  if (!is_recording_this_process()) return;
  leave_recording();
  sampled_process.is_sandboxed = true;
}

[[gnu::noinline]] void prepare_for_system_call(long number, long first, long second, long third) {
  if (number == SYS_seccomp && (first == SECCOMP_SET_MODE_STRICT || third != 0) &&
      first <= SECCOMP_SET_MODE_FILTER) {
    prepare_for_sandbox();
  }
  if (number == SYS_rt_sigaction && first == kTickSignal && second != 0) leave_if_recording();
  if (number == SYS_io_uring_setup && is_recording_this_process()) {
    sampled_process.uses_io_uring = true;
    update_all_timers();
  }
}

}  // namespace

// The program's alternate stack may have room for one signal only.
SONDE_HOOK(int, sigaction, int number, const struct sigaction* action, struct sigaction* old) {
  struct sigaction shielded;
  if (action && (action->sa_flags & SA_ONSTACK) && sampled_process.is_recording) {
    shielded = *action;
    first_signals_of(shielded.sa_mask) |= kTickSignalBit;
    action = &shielded;
  }
  const int result = next_sigaction(number, action, old);
  if (result == 0 && old && (old->sa_flags & SA_ONSTACK)) {
    first_signals_of(old->sa_mask) &= ~kTickSignalBit;
  }
  return result;
}

// The program's stack takes the place of ours, and ours looks like none.
SONDE_HOOK(int, sigaltstack, const stack_t* stack, stack_t* old) {
  SampledThread* thread = is_recording_this_process() ? find_thread(own_tid()) : nullptr;
  if (!thread) return next_sigaltstack(stack, old);
  uint64_t mask = 0;
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &kTickSignalBit, &mask, sizeof mask);
  const int result = next_sigaltstack(stack, old);
  if (result == 0 && old && old->ss_sp == thread->signal_stack) *old = {.ss_flags = SS_DISABLE};
  if (result == 0 && stack) {
    take_up_signal_stack(*thread);
    update_timer(*thread);
  }
  // A tick that came meanwhile must not be delivered on a stack that is too small.
  constexpr timespec kNoWait{};
  if (!thread->has_room_for_signals) {
    system_call(SYS_rt_sigtimedwait, &kTickSignalBit, nullptr, &kNoWait, sizeof mask);
  }
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
  return result;
}

SONDE_HOOK(int, prctl, int option, long first, long second, long third, long fourth) {
  if (option == PR_SET_SECCOMP && (first == SECCOMP_MODE_STRICT || second != 0)) {
    prepare_for_sandbox();
  }
  return next_prctl(option, first, second, third, fourth);
}

SONDE_HOOK(long, ptrace, int request, int pid, void* address, void* data) {
  if (const ChannelLease channel{}) channel->has_tracers = true;
  if (request == PTRACE_TRACEME) leave_if_recording();
  return next_ptrace(request, pid, address, data);
}

SONDE_HOOK(long, syscall, long number, long first, long second, long third, long fourth, long fifth,
           long sixth) {
  if (number != SYS_futex) prepare_for_system_call(number, first, second, third);
  return next_syscall(number, first, second, third, fourth, fifth, sixth);
}

}  // namespace sonde::agent
