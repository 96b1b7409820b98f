#include "agent/sampler/guards.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

namespace sonde::agent {

void prepare_for_system_call(long number, long first, long second, long third) {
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

}  // namespace sonde::agent
