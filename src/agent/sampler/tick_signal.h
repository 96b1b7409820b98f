#pragma once

#include "agent/sampler/sample_channel.h"

namespace sonde::agent {

inline constexpr uint64_t kTickSignalBit = uint64_t{1} << (kTickSignal - 1);

// Makes our handler the one for the signal, in front of libc's if that has come since.
void claim_tick_signal();
// The same, and also brings up to date which signals wait while the handler runs.
void adapt_tick_signal();
// Keeps ticks out of the program's handlers that run on an alternate stack, which may have room for
// only one signal. Where we have hooks, they do that as each handler is installed.
void shield_handlers_on_alternate_stacks();

}  // namespace sonde::agent
