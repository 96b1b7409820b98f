#include "agent/processor_frames.h"
#include "unwind/aarch64.h"

namespace sonde::agent {

using namespace aarch64;

constinit const Architecture& host_architecture = kAarch64Architecture;

// No compiler finds a frame by another register than these.
void call_with_cursor(void (*walk)(Cursor cursor, void* context), void* context) {
  uint64_t sp = 0;
  uint64_t fp = 0;
  Cursor cursor;
  asm volatile("mov %0, sp; mov %1, x29; adr %2, ." : "=r"(sp), "=r"(fp), "=r"(cursor.pc.value));
  cursor.registers.set(kStackPointer, sp);
  cursor.registers.set(kFramePointer, fp);
  walk(cursor, context);
  asm volatile("");  // no tail call
}

// A frame record does not say where its frame ends, which a quick rule has to.
QuickRule quick_rule_without_cfi(uint64_t return_address) {
  const CodeRegion around = code_around(return_address, kInstructionBytes, kInstructionBytes);
  const bool has_caller = !around.code.empty() && (may_follow_call(around, {return_address}) ||
                                                   is_signal_trampoline(around, {return_address}));
  return {return_address, 0, 0,
          has_caller ? QuickRule::Kind::kNeedsGeneral : QuickRule::Kind::kNoCaller};
}

Step step_without_cfi(Cursor& cursor, const StackMemory& memory) {
  if (is_signal_trampoline(code_around(cursor.pc.value, 0, kInstructionBytes), cursor.pc)) {
    return leave_signal_frame(cursor, memory);
  }
  return cursor.registers.has(kFramePointer)
             ? leave_frame_record(cursor.registers.get(kFramePointer), cursor, memory)
             : Step::kFailed;
}

uint64_t first_return_address(const ucontext_t& context) {
  return context.uc_mcontext.regs[kLinkRegister];
}

}  // namespace sonde::agent
