#pragma once

#include "unwind/architecture.h"

namespace sonde {

inline constexpr unsigned kRbp = frame_pointer_number(Arch::kX86_64);
inline constexpr unsigned kRsp = stack_pointer_number(Arch::kX86_64);
inline constexpr unsigned kRip = program_counter_number(Arch::kX86_64);

// Whether a call instruction ends at `address`. True also if we do not have the code.
bool may_follow_call(const CodeRegion& region, RuntimeAddress address);
// The target of the direct call that ends at `address`, if one does.
std::optional<RuntimeAddress> direct_callee(const CodeRegion& region, RuntimeAddress address);

extern const FrameSearch kX86_64FrameSearch;

}  // namespace sonde
