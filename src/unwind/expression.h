#pragma once

#include <optional>

#include "base/arch.h"
#include "unwind/stack_memory.h"

namespace sonde {

// Evaluates the DWARF expression that starts `block` with its length. `first_value`, if any, is
// pushed beforehand. Nothing if it needs a register or memory that is not known.
std::optional<uint64_t> evaluate_expression(Bytes block, const Registers& registers,
                                            const StackMemory& memory,
                                            std::optional<uint64_t> first_value);

}  // namespace sonde
