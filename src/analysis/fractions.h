#pragma once

#include "model/profile.h"

namespace sonde {

// If the counts of one profile have fractions, gives the other the same unit.
// Throws if its counts are too large for that.
void match_fractions(Profile& one, Profile& other);

}  // namespace sonde
