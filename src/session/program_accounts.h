#pragma once

#include "model/profile.h"
#include "session/options.h"

namespace sonde {

// Holds the recording of a launched program against the kernel's own accounts of it. Adds what only
// they know, and notes what the recording missed.
void check_against_accounts(Profile& profile, const RecordOptions& options, int32_t program_pid);

// The parts of that which need no samples.
void add_final_peak(Profile& profile);
void note_survivors(Profile& profile, int32_t program_pid);

}  // namespace sonde
