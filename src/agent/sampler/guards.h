#pragma once

#include <optional>

#include "agent/sampler/sampled_thread.h"
#include "agent/sampler/tick_signal.h"

// What is done about the calls by which a program could come to notice the ticks, or be harmed by
// them. They come here through hooks where we were preloaded, and else from patched call sites.

namespace sonde::agent {

// Makes the call and gives the kernel's result. Nothing if the caller is to make it as it is.
std::optional<long> guard_system_call(long number, long first, long second, long third);

// For a call that is left to its caller.
void prepare_for_system_call(long number, long first, long second, long third);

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

}  // namespace sonde::agent
