#pragma once

#include <functional>
#include <map>

#include "ingest/options.h"
#include "model/profile.h"

// Changes to a finished profile, which make it easier to read.

namespace sonde {

// By the pid and name of a process, the pid of the track that it took over.
using TrackPids = std::map<std::pair<int32_t, std::string>, int32_t>;

// Also removes the processes that are left without a thread.
void remove_threads(Profile& profile, const std::function<bool(const Thread&)>& is_unwanted);

// Applies the options that choose, reuse and fold tracks.
TrackPids shape_tracks(Profile& profile, const IngestOptions& options);

}  // namespace sonde
