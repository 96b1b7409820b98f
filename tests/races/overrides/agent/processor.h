#pragma once

// It takes the place of the agents' own, so that their system calls come to one_address_space.cc.
#define enter_kernel unused_enter_kernel  // NOLINT(readability-identifier-naming)
#include_next "agent/processor.h"
#undef enter_kernel

namespace sonde::agent {

long enter_kernel(long number, const std::array<long, 6>& words);

}  // namespace sonde::agent
