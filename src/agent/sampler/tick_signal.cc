#include "agent/sampler/tick_signal.h"

#include "agent/sampler/entry.h"
#include "agent/sampler/processor.h"
#include "agent/sampler/records.h"

// A silenced tick makes no system call. `sonde_on_go_syscall` sets the flag, and then waits for the
// count to reach 0.
[[gnu::used]] constinit std::atomic<bool> sonde_ticks_are_silenced;
[[gnu::used]] constinit std::atomic<int32_t> sonde_running_tick_count;

namespace sonde::agent {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

constexpr int kLastSignal = 64;

std::atomic<uint64_t> handler_behind_ours;
std::atomic<uint64_t> unblocked_signals;

SignalAction exchange_action(int number, const SignalAction* action) {
  SignalAction old;
  system_call(SYS_rt_sigaction, number, action, &old, sizeof old.sa_mask);
  return old;
}

// The program's handlers should not run inside ours. But a signal to the process that this thread
// blocks goes to another and wakes that, even if it is ignored. So with several threads, the
// signals that usually come that way are let through, if there is room for them.
uint64_t find_unblocked_signals() {
  constexpr uint64_t kHarmlessByDefault =
      signal_bit(SIGCHLD) | signal_bit(SIGWINCH) | signal_bit(SIGURG) | signal_bit(SIGCONT);
  constexpr uint64_t kSentToProcess =
      signal_bit(SIGHUP) | signal_bit(SIGINT) | signal_bit(SIGQUIT) | signal_bit(SIGTERM) |
      signal_bit(SIGALRM) | signal_bit(SIGPROF) | signal_bit(SIGVTALRM) | signal_bit(SIGCHLD) |
      signal_bit(SIGWINCH) | signal_bit(SIGIO) | signal_bit(SIGCONT) | signal_bit(SIGTSTP);
  if (!sampled_process.has_threads) return 0;
  uint64_t signals = sampled_process.has_small_signal_stack ? 0 : kSentToProcess;
  for (int number = 1; number <= kLastSignal; ++number) {
    const SignalAction action = exchange_action(number, nullptr);
    if (action.is_ignored() || (action.is_default() && (kHarmlessByDefault & signal_bit(number)))) {
      signals |= signal_bit(number);
    }
  }
  return signals & ~kTickSignalBit;
}

[[gnu::noinline]] void on_tick(SampledThread& thread, const ucontext_t& context) {
  constexpr uint32_t kTicksBetweenAdaptations = 32;
  bool is_over = true;
  if (const ChannelLease channel{}) {
    send_sample(*channel, thread, context);
    is_over = false;
  }
  if (is_over) return leave_recording();
  if (++thread.tick_count % kTicksBetweenAdaptations == 0 && sampled_process.has_threads) {
    adapt_tick_signal();
  }
  // The program has changed its alternate stack, by a call that no guard saw.
  if (context.uc_stack.ss_sp != thread.seen_stack) note_signal_stack(thread, context.uc_stack);
  update_timer(thread);
}

[[gnu::noinline]] void die_of_tick_signal() {
  const SignalAction default_action;
  exchange_action(kTickSignal, &default_action);
  system_call(SYS_tgkill, own_pid(), own_tid(), kTickSignal);
}

void handle_signal(int number, siginfo_t* info, void* frame) {
  auto& context = *static_cast<ucontext_t*>(frame);
  const bool is_from_timer = info->si_code == SI_TIMER;
  const bool has_value = is_from_timer || info->si_code == SI_QUEUE;
  if (SampledThread* thread = has_value ? thread_of_timer(address_of(info->si_ptr)) : nullptr) {
    if (!is_from_timer) return return_from_entry(*thread, context);
    ++sonde_running_tick_count;
    if (!sonde_ticks_are_silenced) on_tick(*thread, context);
    --sonde_running_tick_count;
    return;
  }
  const SignalAction behind{handler_behind_ours};
  if (behind.is_ignored() || (behind.is_default() && is_from_timer)) return;
  if (behind.is_default()) return die_of_tick_signal();
  reinterpret_cast<Handler>(behind.handler)(number, info, frame);  // NOLINT(performance-*)
}

}  // namespace

void claim_tick_signal() {
  constexpr uint64_t kHasRestorer = 0x04000000;
  const SignalAction ours{
      reinterpret_cast<uint64_t>(&handle_signal),
      SA_SIGINFO | SA_RESTART | SA_ONSTACK | (signal_restorer() ? kHasRestorer : 0),
      signal_restorer(), ~unblocked_signals};
  const SignalAction present = exchange_action(kTickSignal, nullptr);
  if (present.handler != ours.handler) handler_behind_ours = present.handler;
  // If libc's first handler comes between these two calls, it must not be lost.
  const SignalAction replaced = exchange_action(kTickSignal, &ours);
  if (replaced.handler != ours.handler) handler_behind_ours = replaced.handler;
}

void exchange_action_behind_ours(const SignalAction* action, SignalAction* old) {
  const uint64_t handler =
      action ? handler_behind_ours.exchange(action->handler) : +handler_behind_ours;
  if (old) *old = {handler, SA_SIGINFO | SA_ONSTACK};
}

void adapt_tick_signal() {
  const uint64_t signals = find_unblocked_signals();
  if (unblocked_signals.exchange(signals) != signals) claim_tick_signal();
}

bool needs_shield(uint64_t flags) {
  if (!(flags & SA_ONSTACK)) return false;
  if ((flags & SA_NODEFER) && is_recording_this_process() &&
      !sampled_process.has_unshielded_handler.exchange(true)) {
    update_all_timers();
  }
  return !(flags & SA_NODEFER) && sampled_process.has_small_signal_stack;
}

void shield_handlers_on_alternate_stacks() {
  for (int number = 1; number <= kLastSignal; ++number) {
    const SignalAction action = exchange_action(number, nullptr);
    if (number == kTickSignal || action.is_default() || action.is_ignored() ||
        (action.sa_mask & kTickSignalBit) || !needs_shield(action.sa_flags)) {
      continue;
    }
    SignalAction shielded = action;
    shielded.sa_mask |= kTickSignalBit;
    // Another thread may have installed a new handler meanwhile.
    const SignalAction replaced = exchange_action(number, &shielded);
    if (replaced != action) exchange_action(number, &replaced);
  }
}

}  // namespace sonde::agent
