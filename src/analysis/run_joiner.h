#pragma once

#include <vector>

#include "model/profile.h"

namespace sonde {

// Makes of several recordings of one command what `--iteration-count` would have given: a profile
// whose figures are those of a run, and not sums as in a merged one. Needs at least one.
Profile join_runs(std::vector<Profile> recordings);

}  // namespace sonde
