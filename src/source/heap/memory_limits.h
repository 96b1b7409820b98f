#pragma once

#include <cstdint>

// How much address space a heap recording may take, in the program and in sonde.

namespace sonde {

inline constexpr const char* kAllowanceVariable = "SONDE_HEAP_ALLOWANCE_MB";

// For the agent in each process that has a memory limit. Throws if the variable is no such amount.
uint64_t agent_allowance_bytes();

// These two follow our own RLIMIT_AS, most of which is left for the accounts.
uint64_t most_lane_bytes();
uint64_t most_tally_bytes();

}  // namespace sonde
