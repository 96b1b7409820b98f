#pragma once

#include <span>

#include "ingest/options.h"
#include "model/code_files.h"
#include "model/profile.h"

// Changes to a finished profile, which make it easier to read.

namespace sonde {

// Applies the options that choose, reuse and fold tracks. Generated code follows its process to a
// reused track.
void shape_tracks(Profile& profile, const IngestOptions& options,
                  std::span<GeneratedCode> generated = {});

}  // namespace sonde
