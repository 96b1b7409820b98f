#pragma once

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "model/profile.h"

// The part of the "sonde" key that says where each process came from.

namespace sonde {

// Each is some fields of an object.
void write_process_key(const Profile& profile, JsonWriter& json);
void read_process_key(JsonValue key, Profile& profile);

// Its part for one process, which a partial file has too.
void write_lineage(const Process& process, JsonWriter& json);
void read_lineage(JsonValue entry, ProcessId id, Profile& profile);

}  // namespace sonde
