#pragma once

#include "base/json_writer.h"
#include "model/profile.h"

namespace sonde {

// The fields of "shared": the strings, and the tables of functions, frames and stacks.
void write_firefox_code(const Profile& profile, JsonWriter& json);

// The file has these names after the profile's own strings.
StringId event_name_index(const Profile& profile, EventId event);
StringId state_name_index(const Profile& profile, RunState state);

}  // namespace sonde
