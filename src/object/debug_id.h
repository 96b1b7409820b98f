#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"

namespace sonde {

// The id that Breakpad, samply and the Firefox Profiler know a binary by: 33 hex digits.
std::string debug_id_from_build_id(std::string_view build_id);
// For a binary without a build id.
std::string debug_id_from_code(Bytes code);

}  // namespace sonde
