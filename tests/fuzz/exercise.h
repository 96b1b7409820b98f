#pragma once

#include "model/profile.h"

namespace sonde {

// Does to a profile what import, report, analyze and export do. `choices` picks their options.
// Aborts if the saved profile cannot be read back.
void exercise(const Profile& profile, uint64_t choices);

}  // namespace sonde
