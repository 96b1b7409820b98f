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

// Completes a profile that holds the rest of the file. `marker_samples` has, for each thread, the
// times and stacks that were in markers. Throws if the two parts do not fit together.
void read_sonde_key(JsonValue key, const Table<ThreadId, std::vector<Sample>>& marker_samples,
                    Profile& profile);

// Its parts that a partial file has too. Each is some fields of an object.
void write_recording(const Recording& recording, JsonWriter& json);
void read_recording(JsonValue key, Recording& recording);
void write_diagnostics(const Diagnostics& diagnostics, JsonWriter& json);
Diagnostics read_diagnostics(JsonValue key);
void write_event(const SampledEvent& event, JsonWriter& json);
SampledEvent read_event(JsonValue event);

}  // namespace sonde
