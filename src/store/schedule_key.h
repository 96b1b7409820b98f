#pragma once

#include <span>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "model/profile.h"

// The part of the "sonde" key that holds thread states, CPUs, faults and memory.

namespace sonde {

void write_schedule_key(const Profile& profile, JsonWriter& json);
// `profile` has all else already. Throws if the two do not fit together.
void read_schedule_key(JsonValue key, Profile& profile);

// Its parts that a partial file has too. Each is some fields of an object.
void write_spans(std::span<const StateSpan> spans, JsonWriter& json);
std::vector<StateSpan> read_spans(JsonValue table, const Profile& profile);
void write_memory_points(std::span<const MemoryPoint> points, JsonWriter& json);
std::vector<MemoryPoint> read_memory_points(JsonValue key);
void write_coverage(const Coverage& coverage, JsonWriter& json);
Coverage read_coverage(JsonValue key);

}  // namespace sonde
