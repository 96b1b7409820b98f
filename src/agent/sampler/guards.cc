#include "agent/sampler/guards.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "agent/hook.h"
#include "agent/sampler/sampled_thread.h"
#include "agent/sampler/start_up.h"
#include "agent/sampler/tick_signal.h"

namespace sonde::agent {
namespace {

// `call(action)` gives 0 on success.
template <class Action, class Call>
auto guard_sigaction(const Action* action, Action* old, Call call) {
  // libc's sigaddset refuses our signal.
  const auto first_signals_of = [](Action& one) -> uint64_t& {
    return *reinterpret_cast<uint64_t*>(&one.sa_mask);
  };
  Action shielded;
  if (action && sampled_process.is_recording && needs_shield(action->sa_flags)) {
    shielded = *action;
    first_signals_of(shielded) |= kTickSignalBit;
    action = &shielded;
  }
  const auto result = call(action);
  if (result == 0 && old && (old->sa_flags & SA_ONSTACK)) first_signals_of(*old) &= ~kTickSignalBit;
  return result;
}

// The program's stack takes the place of ours, and ours looks like none. `call()` gives 0 on
// success.
template <class Call>
auto guard_sigaltstack(const stack_t* stack, stack_t* old, Call call) {
  SampledThread* thread = is_recording_this_process() ? find_thread(own_tid()) : nullptr;
  if (!thread) return call();
  uint64_t mask = 0;
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &kTickSignalBit, &mask, sizeof mask);
  const auto result = call();
  if (result == 0 && old && thread->is_own(*old)) *old = {.ss_flags = SS_DISABLE};
  if (result == 0 && stack) {
    take_up_signal_stack(*thread);
    update_timer(*thread);
  }
  // A tick that came meanwhile must not be delivered on a stack that is too small.
  if (const timespec no_wait{}; thread->clock == TickClock::kNone) {
    system_call(SYS_rt_sigtimedwait, &kTickSignalBit, nullptr, &no_wait, sizeof mask);
  }
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
  return result;
}

// For a call that is left to its caller. Not inlined, so that the hooks can end in a tail call.
[[gnu::noinline]] void prepare_for_system_call(long number, long first, long second, long third) {
  if (number == SYS_ptrace) {
    if (const ChannelLease channel{}) channel->has_tracers = true;
  }
  // Without a filter, the program only asks whether it could have one.
  const bool enters_sandbox =
      (number == SYS_seccomp &&
       (first == SECCOMP_SET_MODE_STRICT || (first == SECCOMP_SET_MODE_FILTER && third != 0))) ||
      (number == SYS_prctl && first == PR_SET_SECCOMP &&
       (second == SECCOMP_MODE_STRICT || third != 0));
  const bool will_be_traced = number == SYS_ptrace && first == PTRACE_TRACEME;
  if ((enters_sandbox || will_be_traced) && is_recording_this_process()) leave_recording();
  // The child of a vfork cannot tell later hooks that it is not its parent, so both stop.
  if (enters_sandbox) {
    sampled_process.is_recording = false;
    sampled_process.is_sandboxed = true;
  }
  if (number == SYS_io_uring_setup && is_recording_this_process()) {
    sampled_process.uses_io_uring = true;
    update_all_timers();
  }
}

// Not inlined, so that the hook can end in a tail call, and so appears in no sample's stack.
[[gnu::noinline]] long guard_or_keep(long number, long first, long second, long third, long kept) {
  const std::optional<long> result = guard_system_call(number, first, second, third);
  if (result && *result < 0) programs_errno() = static_cast<int>(-*result);
  return result ? std::max(*result, -1L) : kept;
}

}  // namespace

std::optional<long> guard_system_call(long number, long first, long second, long third) {
  prepare_for_system_call(number, first, second, third);
  if ((number != SYS_sigaltstack && number != SYS_rt_sigaction) || !is_recording_this_process()) {
    return std::nullopt;
  }
  if (number == SYS_sigaltstack) {
    return guard_sigaltstack(pointer_to<const stack_t>(first), pointer_to<stack_t>(second),
                             [&] { return system_call(number, first, second); });
  }
  auto* action = pointer_to<const SignalAction>(second);
  auto* old = pointer_to<SignalAction>(third);
  if (first == kTickSignal) {
    exchange_action_behind_ours(action, old);
    return 0;
  }
  return guard_sigaction(action, old, [&](const SignalAction* shielded) {
    return system_call(number, first, shielded, old, sizeof action->sa_mask);
  });
}

// A sanitizer may stand between us and libc, so the hooks pass their calls on where they can.

SONDE_HOOK(int, sigaction, int number, const struct sigaction* action, struct sigaction* old) {
  return guard_sigaction(action, old, [&](const struct sigaction* shielded) {
    return next_sigaction(number, shielded, old);
  });
}

SONDE_HOOK(int, sigaltstack, const stack_t* stack, stack_t* old) {
  return guard_sigaltstack(stack, old, [&] { return next_sigaltstack(stack, old); });
}

SONDE_HOOK(int, prctl, int option, long first, long second, long third, long fourth) {
  prepare_for_system_call(SYS_prctl, option, first, second);
  return next_prctl(option, first, second, third, fourth);
}

SONDE_HOOK(long, ptrace, int request, int pid, void* address, void* data) {
  prepare_for_system_call(SYS_ptrace, request, pid, 0);
  return next_ptrace(request, pid, address, data);
}

SONDE_HOOK(long, syscall, long number, long first, long second, long third, long fourth, long fifth,
           long sixth) {
  constexpr long kNotMade = 1;
  const long result =
      number == SYS_futex ? kNotMade : guard_or_keep(number, first, second, third, kNotMade);
  if (result != kNotMade) return result;
  return next_syscall(number, first, second, third, fourth, fifth, sixth);
}

}  // namespace sonde::agent
