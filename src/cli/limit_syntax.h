#pragma once

#include "analysis/limits.h"

namespace sonde {

// "METRIC[@FUNCTION]=[+]N[%]", with "|" between bounds of different kinds and "," between limits. A
// limit replaces an earlier one of its kind. Throws an Error that says what it expected.
void parse_limits(std::string_view text, std::vector<Limit>& limits);

}  // namespace sonde
