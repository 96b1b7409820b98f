#pragma once

#include "model/profile.h"
#include "session/options.h"

namespace sonde {

// Compares the recording of a launched program with the kernel's accounts (wait4's figures). Adds
// the peak RSS, and notes what the recording missed.
void check_against_accounts(Profile& profile, const RecordOptions& options, int32_t program_pid);

// The checks that need no samples.
void add_final_peak(Profile& profile);
void note_survivors(Profile& profile, int32_t program_pid);

}  // namespace sonde
