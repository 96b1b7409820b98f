#pragma once

#include <span>

#include "agent/readable_stack.h"

namespace sonde::agent {

struct GeneralWalk {
  size_t frame_count = 0;
  bool is_whole = false;
};

// Walks from here with all registers and no cache, for the rare stack that has a frame beyond a
// QuickRule. Fills `instructions`, innermost first, starting with the frame that resumes at
// `first_sp`.
GeneralWalk walk_with_all_registers(uint64_t first_sp, ReadableStack& stack,
                                    std::span<uint64_t> instructions);

}  // namespace sonde::agent
