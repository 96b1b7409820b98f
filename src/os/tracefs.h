#pragma once

#include <string>
#include <string_view>

namespace sonde {

// The text that gives a tracepoint's id and fields. Throws if it does not exist or we may not see
// it.
std::string read_tracepoint_format(std::string_view system, std::string_view name);

}  // namespace sonde
