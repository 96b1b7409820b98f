#pragma once

#include <span>

#include "base/bytes.h"

namespace sonde {

// Reads from a process that we may trace, without stopping it. Stops early at memory that is not
// mapped. Sets errno if it gets nothing.
Bytes read_process_memory(int32_t tid, uint64_t address, std::span<uint8_t> buffer);

}  // namespace sonde
