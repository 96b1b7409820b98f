#pragma once

#include "model/profile.h"

namespace sonde {

// musl, and glibc from 2.41, make all cancellable system calls through the same few functions, so
// `read` and `write` would be one row. This takes those frames out of a symbolicated profile.
void remove_system_call_helpers(Profile& profile);

}  // namespace sonde
