#pragma once

#include <csignal>

namespace sonde::agent {

// An alternate stack for the ticks of one thread. Its `ss_sp` is null on failure.
//
// A handler of the program runs on it too, if that asks for an alternate stack and the program has
// set up none. So it grows as far as the main thread's stack may, and only what it has grown to
// counts against `ulimit -v` and `mlockall`.
stack_t map_signal_stack();

}  // namespace sonde::agent
