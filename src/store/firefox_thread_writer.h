#pragma once

#include "base/json_writer.h"
#include "model/profile.h"

namespace sonde {

// What the file calls each process.
Table<ProcessId, std::string> make_unique_pids(const Profile& profile);

// The array "threads", with their samples and markers.
void write_firefox_threads(const Profile& profile, const Table<ProcessId, std::string>& pids,
                           const std::vector<bool>& timeline_events, JsonWriter& json);

}  // namespace sonde
