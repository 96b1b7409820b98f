#pragma once

#include "model/profile.h"

// Takes frames out of stacks, where they would only be in the way.

namespace sonde {

// Replaces the middle of each very deep stack with one label. A deep recursion is sampled at many
// depths, and would else make every output as large as depth times samples.
void elide_deep_stacks(Profile& profile);

// musl, and glibc from 2.41, make all cancellable system calls through the same few functions, so
// `read` and `write` would be one row. This takes those frames out of a symbolicated profile.
void remove_system_call_helpers(Profile& profile);

}  // namespace sonde
