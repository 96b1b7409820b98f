#pragma once

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "model/profile.h"

// The part of the "sonde" key that holds thread states, CPUs, faults and memory.

namespace sonde {

void write_schedule_key(const Profile& profile, JsonWriter& json);
// `profile` has all else already. Throws if the two do not fit together.
void read_schedule_key(JsonValue key, Profile& profile);

}  // namespace sonde
