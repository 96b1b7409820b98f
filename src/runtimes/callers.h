#pragma once

#include "unwind/architecture.h"

// Steps out of the frames of generated code, in a process on this machine. On each processor a
// whole frame has a record: the caller's frame pointer, and above it the return address.

namespace sonde {

// How much of its frame a function has at some instruction.
struct FrameShape {
  uint64_t bytes = 0;  // up to the caller's stack pointer; the record is at that end
  // What is not saved in the record is in its register.
  bool has_saved_fp = false;
  bool has_saved_return_address = false;

  static constexpr FrameShape whole(uint64_t bytes) { return {bytes, true, true}; }
  // As a call leaves it.
  static constexpr FrameShape at_entry(Arch arch = kHostArch) {
    return arch == Arch::kAarch64 ? FrameShape{} : FrameShape{8, false, true};
  }
  bool operator==(const FrameShape&) const = default;
};

// Each part is missing if it is beyond the copy of the stack.
struct Caller {
  std::optional<uint64_t> pc;
  std::optional<uint64_t> sp;
  std::optional<uint64_t> fp;
};

// These four give 0 for a register that is not known.
inline uint64_t value_of(const Cursor& cursor, unsigned number) {
  return cursor.registers.has(number) ? cursor.registers.get(number) : 0;
}
inline uint64_t sp_of(const Cursor& cursor) {
  return value_of(cursor, stack_pointer_number(kHostArch));
}
inline uint64_t fp_of(const Cursor& cursor) {
  return value_of(cursor, frame_pointer_number(kHostArch));
}
uint64_t link_register_of(const Cursor& cursor);

Caller caller_in_record(uint64_t record, const StackMemory& stack);
Caller caller_by_shape(const FrameShape& shape, const Cursor& cursor, const StackMemory& stack);
Step move_to(const Caller& caller, Cursor& cursor);

}  // namespace sonde
