#pragma once

#include <cstdint>
#include <vector>

#include "base/address.h"

namespace sonde {

// A thread that is blocked in a read of a Unix socket is also woken when its peer reads, and goes
// back to sleep in the same call. Such turns are the shortest, and each follows one that replied.
// So this removes the shortest if they come next to each other far more seldom than by chance.
// The turns are one thread's, in time order.
void remove_empty_turns(std::vector<Range<int64_t>>& turns_ns);

}  // namespace sonde
