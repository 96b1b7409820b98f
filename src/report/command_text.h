#pragma once

#include <string>

#include "analysis/process_tree.h"

namespace sonde {

// A job's command in about `width` bytes. A long command keeps its most telling words: a source
// file before other operands, and operands before options.
std::string describe_command(const Job& job, size_t width);

}  // namespace sonde
