#pragma once

#include "base/arch.h"
#include "base/bytes.h"

namespace sonde {

// The registers to ask the kernel for: any of them can hold the way to a caller.
uint64_t sampled_register_mask(Arch arch);

// `values` holds one word for each bit of `mask`, in the kernel's numbering.
void read_sampled_registers(Arch arch, uint64_t mask, Bytes values, Registers& registers);

}  // namespace sonde
