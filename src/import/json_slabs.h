#pragma once

#include <string>
#include <string_view>

// JSLB, the container in which the Firefox Profiler saves: a table of *slabs*, each of which is
// JSON or an array of numbers. In the JSON, {"$s":N} stands for slab N.

namespace sonde {

bool starts_json_slabs(std::string_view start);

// Returns plain JSON. Throws if the container is malformed.
std::string json_from_slabs(std::string_view container);

}  // namespace sonde
