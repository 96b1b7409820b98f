#pragma once

#include "unwind/architecture.h"

namespace sonde {

// Whether a call instruction ends at `address`. True also if we do not have the code.
bool may_follow_call(const CodeRegion& region, RuntimeAddress address);
// The target of the direct call that ends at `address`, if one does.
std::optional<RuntimeAddress> direct_callee(const CodeRegion& region, RuntimeAddress address);

extern const FrameSearch kX86_64FrameSearch;

}  // namespace sonde
