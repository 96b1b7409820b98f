#pragma once

#include "analysis/work_spans.h"

namespace sonde {

// A *turn* is a thread's time from leaving its wait for work until it comes back to it.
// docs/slowest.md says how they are found, and what that cannot see.
WorkSpans find_turns(const Profile& profile, OwnPaths& paths);

}  // namespace sonde
