#pragma once

#include "analysis/limits.h"

// What a recording did not count. A figure is then too low, and a limit on it could wrongly pass.

namespace sonde {

// The notes that name a blind spot. Repeats, as from several runs, are left out.
std::vector<std::string> notes_of_blind_spots(const Profile& profile);

// Throws if a limit's figure has a blind spot in AFTER that BEFORE, if there is one, lacks.
void refuse_new_blind_spots(const Sides& sides, const std::vector<Verdict>& verdicts);

}  // namespace sonde
