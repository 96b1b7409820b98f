#pragma once

#include <span>

#include "model/profile.h"

namespace sonde {

// Gives a stack to the waits whose own was not read, and marks it as estimated. A sleep gets that
// of the thread's nearest sleep of about the same length, since the chance of being read depends on
// length alone. A preemption gets that of the thread's nearest sample.
void estimate_wait_stacks(Profile& profile);

// The part of that for sleeps, within some spans. The last only ends the one before it.
void estimate_sleep_stacks(std::span<StateSpan> spans);

// Settles what each wait of a symbolicated profile was for, from its system call and the names on
// its stack, and puts a label that says so at the inner end of that stack.
void classify_waits(Profile& profile);

}  // namespace sonde
