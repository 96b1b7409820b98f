#pragma once

#include <deque>

#include "model/profile.h"

namespace sonde {

// Makes one recording of windows that follow each other with no gap. A task that lives through
// several has one track, and a wait that does is one wait. Needs at least one.
Profile join_windows(const std::deque<Profile>& windows);

}  // namespace sonde
