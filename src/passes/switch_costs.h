#pragma once

#include "model/profile.h"

namespace sonde {

// The kernel writes one switch record before a context switch and the other after it, so the
// switch itself lies in no thread's run, although it is CPU time. Where threads switch every few
// microseconds, that is a third of all.
//
// `cpu_ns` is the CPU time of all threads by another measure. If their runs fall short of it by
// what their switches can explain, each run is made that much longer, and the wait after it
// shorter.
void add_switch_costs(Profile& profile, int64_t cpu_ns);

}  // namespace sonde
