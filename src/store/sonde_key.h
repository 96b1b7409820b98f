#pragma once

#include <vector>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "model/profile.h"

// The top-level "sonde" key of a profile file holds what the Firefox Profiler's format cannot.

namespace sonde {

// That format has a file for each function, but #include can put a line of one in another file.
inline bool is_in_other_file(const Profile& profile, const Frame& frame) {
  return frame.file != profile.functions[frame.function].file;
}

// `timeline_events` says whose samples are in the sample tables. The others are markers.
void write_sonde_key(const Profile& profile, const std::vector<bool>& timeline_events,
                     JsonWriter& json);

// The times, stacks and CPU deltas of a thread's samples, as the viewer's part has them.
struct ViewerSamples {
  std::function<std::optional<Sample>()> next_in_timeline;
  std::span<const Sample> in_markers;
};
using ViewerSampleSource = std::function<ViewerSamples(ThreadId)>;

// Completes a profile that holds the rest of the file, but no samples yet. Throws if the two parts
// do not fit together.
void read_sonde_key(JsonValue key, const ViewerSampleSource& viewer_samples, Profile& profile);

}  // namespace sonde
