#pragma once

#include <span>

#include "model/profile.h"

namespace sonde {

// Gives a stack to the waits whose own was not read, and marks it as estimated. A sleep gets that
// of the thread's nearest sleep of about the same length, since the chance of being read depends on
// length alone. Its target comes likewise, from a sleep with the same stack. A preemption gets the
// stack of the thread's nearest sample.
void estimate_wait_stacks(Profile& profile);

// The same for the sleeps in `spans` alone. The last span only ends the one before.
void estimate_sleep_stacks(std::span<StateSpan> spans);

// Settles what each wait of a symbolicated profile was for, from its system call and the names on
// its stack, and puts a label that says so at the inner end of that stack.
void classify_waits(Profile& profile);

}  // namespace sonde
