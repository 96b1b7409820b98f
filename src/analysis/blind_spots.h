#pragma once

#include "analysis/limits.h"

// What a recording did not count. A figure is then low, and a limit on it would pass for no merit.

namespace sonde {

// Those of its notes that say so. Of several about one trouble, as from several runs, the first.
std::vector<std::string> notes_of_blind_spots(const Profile& profile);

// Throws if AFTER has counted less of a limit's figure than BEFORE has, or than there was if it is
// alone.
void refuse_new_blind_spots(const Sides& sides, const std::vector<Verdict>& verdicts);

}  // namespace sonde
