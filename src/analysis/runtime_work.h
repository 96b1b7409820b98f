#pragma once

#include "analysis/selection.h"

namespace sonde {

// What a language's runtime does for the whole program, mostly on threads of its own.
struct RuntimeWork {
  int64_t collecting = 0;  // garbage
  int64_t compiling = 0;
  Selection rest;  // its totals still include those two
};

// Nothing if there is none.
std::optional<RuntimeWork> find_runtime_work(const Profile& profile, const Selection& selection);

}  // namespace sonde
