#pragma once

#include "agent/sampler/sample_channel.h"

namespace sonde::agent {

// As the kernel has it.
struct SignalAction {
  uint64_t handler = 0;
  uint64_t sa_flags = 0;
  void (*restorer)() = nullptr;
  uint64_t sa_mask = 0;

  bool operator==(const SignalAction&) const = default;
  bool is_default() const { return handler == 0; }
  bool is_ignored() const { return handler == 1; }
};

// Makes our handler the one for the signal, in front of libc's if that has come since.
void claim_tick_signal();
// For a program that sets that handler, or asks for it. Either may be null.
void exchange_action_behind_ours(const SignalAction* action, SignalAction* old);
// Brings up to date which signals wait while our handler runs.
void adapt_tick_signal();
// No tick may come during a handler that runs on a small alternate stack. This says whether one
// with these flags is to block it. If it cannot, the threads with too little room lose their
// timers.
bool needs_shield(uint64_t flags);
// For those that are installed already. The guards do it for later ones.
void shield_handlers_on_alternate_stacks();

}  // namespace sonde::agent
