#include "unwind/architecture.h"

namespace sonde {
namespace {

constexpr unsigned kFramePointer = 29;
constexpr unsigned kLinkRegister = 30;
constexpr unsigned kStackPointer = stack_pointer_number(Arch::kAarch64);
constexpr unsigned kProgramCounter = program_counter_number(Arch::kAarch64);

// Pointer authentication signs a return address in the bits above these.
constexpr uint64_t kAddressMask = (uint64_t{1} << 48) - 1;

constexpr uint32_t kBranchToX17 = 0xd61f0220;          // ends every PLT stub
constexpr uint32_t kLoadSigreturnNumber = 0xd2801168;  // mov x8, #139
constexpr uint64_t kLongestPltStubBytes = 24;
// Past the siginfo, and the ucontext's flags, stack and signal mask, to x0...x30, sp and pc.
constexpr uint64_t kSavedRegistersOffset = 128 + 176 + 8;

uint32_t instruction_at(const Cursor& cursor, uint64_t distance) {
  const Bytes code = cursor.region ? cursor.region->code_at(cursor.pc + distance, 4) : Bytes();
  return code.empty() ? 0 : load_unaligned<uint32_t>(code.data());
}

bool is_in_plt_stub(const Cursor& cursor) {
  for (uint64_t distance = 0; distance < kLongestPltStubBytes; distance += 4) {
    if (instruction_at(cursor, distance) == kBranchToX17) return true;
  }
  return false;
}

// The kernel's signal trampoline has no CFI on this architecture.
Step leave_signal_frame(Cursor& cursor, const StackMemory& memory) {
  const uint64_t saved = cursor.registers.get(kStackPointer) + kSavedRegistersOffset;
  for (unsigned number = 0; number <= kProgramCounter; ++number) {
    const std::optional<uint64_t> value = memory.read(saved + uint64_t{8} * number);
    if (!value) return Step::kStackEnded;
    cursor.registers.set(number, *value);
  }
  cursor.pc = {cursor.registers.get(kProgramCounter)};
  cursor.pc_is_exact = true;
  return Step::kMoved;
}

Step step_aarch64(Cursor& cursor, const StackMemory& memory, const CodeMap& /*code*/) {
  Registers& registers = cursor.registers;
  if (instruction_at(cursor, 0) == kLoadSigreturnNumber) return leave_signal_frame(cursor, memory);
  if (cursor.pc_is_exact && registers.has(kLinkRegister) && is_in_plt_stub(cursor)) {
    cursor.pc = {registers.get(kLinkRegister) & kAddressMask};
    cursor.pc_is_exact = false;
    return Step::kMoved;
  }

  const uint64_t frame = registers.get(kFramePointer);
  if (!registers.has(kFramePointer) || frame < registers.get(kStackPointer)) return Step::kFailed;
  const std::optional<uint64_t> callers_frame = memory.read(frame);
  const std::optional<uint64_t> return_address = memory.read(frame + 8);
  if (!callers_frame || !return_address) return Step::kStackEnded;
  registers.forget_all();
  registers.set(kFramePointer, *callers_frame);
  registers.set(kStackPointer, frame + 16);
  cursor.pc = {*return_address & kAddressMask};
  cursor.pc_is_exact = false;
  return Step::kMoved;
}

}  // namespace

const Architecture kAarch64Architecture{
    .pc_register = kProgramCounter,
    .sp_register = kStackPointer,
    .fp_register = kFramePointer,
    .code_address_mask = kAddressMask,
    .step_without_cfi = step_aarch64,
};

}  // namespace sonde
