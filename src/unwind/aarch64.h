#pragma once

#include "unwind/architecture.h"

namespace sonde::aarch64 {

inline constexpr unsigned kFramePointer = frame_pointer_number(Arch::kAarch64);
inline constexpr unsigned kLinkRegister = 30;
inline constexpr unsigned kStackPointer = stack_pointer_number(Arch::kAarch64);
inline constexpr unsigned kProgramCounter = program_counter_number(Arch::kAarch64);
inline constexpr uint64_t kAddressMask = code_address_mask(Arch::kAarch64);
inline constexpr uint64_t kInstructionBytes = 4;

// 0, which is no instruction, if we do not have the code.
inline uint32_t instruction_at(const CodeRegion& region, RuntimeAddress address) {
  const Bytes code = region.code_at(address, kInstructionBytes);
  return code.empty() ? 0 : load_unaligned<uint32_t>(code.data());
}

// Whether a call instruction ends at `address`. True also if we do not have the code.
bool may_follow_call(const CodeRegion& region, RuntimeAddress address);
// The target of the direct call that ends at `address`, if one does.
std::optional<RuntimeAddress> direct_callee(const CodeRegion& region, RuntimeAddress address);
// The target of the `b` or `bl` at `address`, if one is there.
std::optional<RuntimeAddress> branch_target(const CodeRegion& region, RuntimeAddress address);

// The kernel's signal trampoline has no CFI on this processor.
bool is_signal_trampoline(const CodeRegion& region, RuntimeAddress address);
Step leave_signal_frame(Cursor& cursor, const StackMemory& memory);
// Moves `cursor` to the caller that the frame record at this address names.
Step leave_frame_record(uint64_t record, Cursor& cursor, const StackMemory& memory);

extern const FrameSearch kFrameSearch;

}  // namespace sonde::aarch64
