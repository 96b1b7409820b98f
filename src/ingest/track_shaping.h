#pragma once

#include <functional>

#include "ingest/options.h"
#include "model/profile.h"

// Changes to a finished profile, which make it easier to read.

namespace sonde {

// Also removes the processes that are left without a thread.
void remove_threads(Profile& profile, const std::function<bool(const Thread&)>& is_unwanted);

// Applies the options that choose, reuse and fold tracks.
void shape_tracks(Profile& profile, const IngestOptions& options);

}  // namespace sonde
