#pragma once

#include "unwind/architecture.h"

namespace sonde {

// Whether a call instruction ends at `address`. True also if we do not have the code.
bool may_follow_call(const CodeRegion& region, RuntimeAddress address);
// The target of the direct call that ends at `address`, if one does.
std::optional<RuntimeAddress> direct_callee(const CodeRegion& region, RuntimeAddress address);

std::optional<uint64_t> find_x86_64_frame(const Rule& rule, RuntimeAddress function_start,
                                          const Cursor& cursor, const StackMemory& memory,
                                          const CodeMap& code);

}  // namespace sonde
