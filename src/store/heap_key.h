#pragma once

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "model/profile.h"

namespace sonde {

// The part of the "sonde" key that holds the accounts of the heap.
void write_heap_key(const Profile& profile, JsonWriter& json);
// `profile` has all else already. Throws if the two do not fit together.
void read_heap_key(JsonValue key, Profile& profile);

}  // namespace sonde
