#pragma once

#include "session/options.h"

namespace sonde {

// Throws UsageError.
DiffOptions parse_diff(const std::vector<std::string>& arguments);

}  // namespace sonde
