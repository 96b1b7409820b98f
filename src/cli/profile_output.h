#pragma once

#include "cli/options.h"
#include "model/profile.h"

// What the verbs that make a profile do with it.

namespace sonde {

// Saves it, and prints its summary.
void save_and_summarize(Profile& profile, const MakingOptions& options);

// A script must not hang on a server that it did not ask for.
bool should_serve(const MakingOptions& options);

}  // namespace sonde
