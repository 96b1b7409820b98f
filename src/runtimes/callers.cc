#include "runtimes/callers.h"

#include "unwind/aarch64.h"

namespace sonde {

uint64_t link_register_of(const Cursor& cursor) {
  const bool has_one = kHostArch == Arch::kAarch64 && cursor.pc_is_exact;
  return has_one ? value_of(cursor, aarch64::kLinkRegister) & aarch64::kAddressMask : 0;
}

Caller caller_in_record(uint64_t record, const StackMemory& stack) {
  Caller caller{stack.read(record + 8), record + 16, stack.read(record)};
  if (caller.pc) *caller.pc &= code_address_mask(kHostArch);
  return caller;
}

Caller caller_by_shape(const FrameShape& shape, const Cursor& cursor, const StackMemory& stack) {
  Caller caller = caller_in_record(sp_of(cursor) + shape.bytes - 16, stack);
  if (!shape.has_saved_fp) caller.fp = fp_of(cursor);
  if (!shape.has_saved_return_address) caller.pc = link_register_of(cursor);
  return caller;
}

Step move_to(const Caller& caller, Cursor& cursor) {
  if (!caller.pc || !caller.sp || !caller.fp) {
    return caller.sp <= sp_of(cursor) ? Step::kFailed : Step::kStackEnded;
  }
  cursor.pc = {*caller.pc};
  cursor.pc_is_exact = false;
  // There a record may lie anywhere in its frame.
  cursor.sp_is_lower_bound = kHostArch == Arch::kAarch64;
  cursor.registers.forget_all();
  cursor.registers.set(stack_pointer_number(kHostArch), *caller.sp);
  cursor.registers.set(frame_pointer_number(kHostArch), *caller.fp);
  return Step::kMoved;
}

}  // namespace sonde
