#pragma once

#include "model/profile.h"

namespace sonde {

// Replaces the middle of each very deep stack with one label. A deep recursion is sampled at many
// depths, and would else make every output as large as depth times samples.
void elide_deep_stacks(Profile& profile);

}  // namespace sonde
