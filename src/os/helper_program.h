#pragma once

#include <string>
#include <vector>

#include "base/outcome.h"

namespace sonde {

// Runs a program that is not being recorded, to its end. With `output`, its stdout and stderr go
// there. Throws LaunchError if it cannot be started.
Outcome run_helper_program(std::vector<std::string> arguments, std::string* output = nullptr);

}  // namespace sonde
