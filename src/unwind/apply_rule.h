#pragma once

#include "unwind/architecture.h"

namespace sonde {

// Moves `cursor` to its caller, leaving `cursor.region` as it is. Sets `cfa` once that is known.
Step apply_rule(const Architecture& architecture, const Rule& rule, Cursor& cursor,
                const StackMemory& memory, uint64_t& cfa);

}  // namespace sonde
