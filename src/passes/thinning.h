#pragma once

#include "model/profile.h"

namespace sonde {

// Makes a profile about `factor` times smaller. Each thread keeps its totals: of each event, of CPU
// time, and of time in each state and kind of wait. The shares of stacks become estimates.
void thin_profile(Profile& profile, size_t factor);

}  // namespace sonde
