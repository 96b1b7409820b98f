#pragma once

#include <optional>

#include "analysis/selection.h"

namespace sonde {

// Threads of one process that run at the same time, and mostly in the same function.
struct UnevenTeam {
  FunctionId function;
  size_t thread_count = 0;
  // Each thread's CPU time in that function.
  int64_t most_ns = 0;
  int64_t least_ns = 0;
  int64_t mean_ns = 0;
};

// The team that an even share would help most, if the gain is a good part of the recording.
std::optional<UnevenTeam> find_uneven_team(const Profile& profile, const Selection& cpu);

}  // namespace sonde
