#pragma once

#include "base/input_file.h"
#include "model/profile.h"

namespace sonde {

bool looks_like_heaptrack(InputFile& input);

// Replays the allocations in a file of heaptrack. A free names only a size and a stack there, so
// blocks have no lifetimes.
Profile read_heaptrack(InputFile& input);

}  // namespace sonde
