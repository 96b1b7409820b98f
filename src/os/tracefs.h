#pragma once

#include <cstdint>
#include <string_view>

namespace sonde {

// The kernel's number for a tracepoint. Throws if it does not exist or we may not see it.
uint64_t tracepoint_id(std::string_view system, std::string_view name);

}  // namespace sonde
