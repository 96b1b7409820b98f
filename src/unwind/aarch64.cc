#include "unwind/aarch64.h"

namespace sonde {
namespace aarch64 {
namespace {

bool is_direct_call(uint32_t instruction) { return instruction >> 26 == 0b100101; }

bool is_in_plt_stub(const CodeRegion& region, RuntimeAddress pc) {
  constexpr uint32_t kBranchToX17 = 0xd61f0220;  // ends every stub
  constexpr uint64_t kLongestStubBytes = 24;
  for (uint64_t distance = 0; distance < kLongestStubBytes; distance += kInstructionBytes) {
    const uint32_t instruction = instruction_at(region, pc + distance);
    if (instruction == kBranchToX17) return true;
    // V8 also ends functions that have a frame in that way. A stub writes only x16 and x17.
    const bool is_hint = (instruction & 0xfffff01f) == 0xd503201f;
    if (!is_hint && (instruction & 0b11110) != 16) return false;
  }
  return false;
}

// Whether the function has yet to point the frame pointer at a record of its own, or is about to
// return. Only the link register then has its caller.
bool is_without_record(const Cursor& cursor, const CodeMap& code) {
  constexpr uint64_t kLongestLeafBytes = 1024;
  constexpr uint32_t kReturn = 0xd65f03c0;
  if (instruction_at(*cursor.region, cursor.pc) == kReturn) return true;
  const RuntimeAddress link{cursor.registers.get(kLinkRegister) & kAddressMask};
  const CodeRegion* caller = code.find(link - 1);
  const auto callee = caller ? direct_callee(*caller, link) : std::nullopt;
  if (!callee || cursor.pc - *callee >= kLongestLeafBytes) return false;
  for (RuntimeAddress at = *callee; at < cursor.pc; at = at + kInstructionBytes) {
    const bool sets_frame_pointer = (instruction_at(*cursor.region, at) & 0xffc003ff) == 0x910003fd;
    if (sets_frame_pointer) return false;
  }
  return true;
}

Step step_without_cfi(Cursor& cursor, const StackMemory& memory, const CodeMap& code) {
  Registers& registers = cursor.registers;
  if (cursor.region && is_signal_trampoline(*cursor.region, cursor.pc)) {
    return leave_signal_frame(cursor, memory);
  }
  if (cursor.region && cursor.pc_is_exact && registers.has(kLinkRegister)) {
    const bool is_stub = is_in_plt_stub(*cursor.region, cursor.pc);
    if (is_stub || is_without_record(cursor, code)) {
      cursor.pc = {registers.get(kLinkRegister) & kAddressMask};
      cursor.pc_is_exact = false;
      cursor.sp_is_lower_bound = !is_stub && registers.has(kFramePointer);
      return Step::kMoved;
    }
  }
  if (!registers.has(kFramePointer)) return Step::kFailed;
  const Step step = leave_frame_record(registers.get(kFramePointer), cursor, memory);
  const CodeRegion* caller = step == Step::kMoved ? code.find(cursor.instruction()) : nullptr;
  const bool is_false =
      caller && !may_follow_call(*caller, cursor.pc) && !is_signal_trampoline(*caller, cursor.pc);
  return is_false ? Step::kFailed : step;
}

}  // namespace

bool may_follow_call(const CodeRegion& region, RuntimeAddress address) {
  const uint32_t instruction = instruction_at(region, address - kInstructionBytes);
  const bool is_indirect_call = (instruction & 0xfefff000) == 0xd63f0000;  // signed or not
  return address.value % kInstructionBytes == 0 &&
         (instruction == 0 || is_direct_call(instruction) || is_indirect_call);
}

std::optional<RuntimeAddress> branch_target(const CodeRegion& region, RuntimeAddress address) {
  const uint32_t instruction = instruction_at(region, address);
  if ((instruction >> 26 & 0b11111) != 0b101) return std::nullopt;
  return address + (static_cast<int32_t>(instruction << 6) >> 4);
}

std::optional<RuntimeAddress> direct_callee(const CodeRegion& region, RuntimeAddress address) {
  const RuntimeAddress call = address - kInstructionBytes;
  return is_direct_call(instruction_at(region, call)) ? branch_target(region, call) : std::nullopt;
}

bool is_signal_trampoline(const CodeRegion& region, RuntimeAddress address) {
  constexpr uint32_t kLoadSigreturnNumber = 0xd2801168;  // mov x8, #139
  return instruction_at(region, address) == kLoadSigreturnNumber;
}

Step leave_signal_frame(Cursor& cursor, const StackMemory& memory) {
  // Past the siginfo, and the ucontext's flags, stack and signal mask, to x0...x30, sp and pc.
  constexpr uint64_t kSavedRegistersOffset = 128 + 176 + 8;
  const uint64_t saved = cursor.registers.get(kStackPointer) + kSavedRegistersOffset;
  if (cursor.sp_is_lower_bound) return Step::kFailed;
  for (unsigned number = 0; number <= kProgramCounter; ++number) {
    const std::optional<uint64_t> value = memory.read(saved + uint64_t{8} * number);
    if (!value) return Step::kStackEnded;
    cursor.registers.set(number, *value);
  }
  cursor.pc = {cursor.registers.get(kProgramCounter)};
  cursor.pc_is_exact = true;
  return Step::kMoved;
}

Step leave_frame_record(uint64_t record, Cursor& cursor, const StackMemory& memory) {
  Registers& registers = cursor.registers;
  // Go keeps its record just below the stack pointer.
  if (record + 8 < registers.get(kStackPointer) || record % 8 != 0) return Step::kFailed;
  const std::optional<uint64_t> callers_record = memory.read(record);
  const std::optional<uint64_t> return_address = memory.read(record + 8);
  if (!return_address) return Step::kStackEnded;
  registers.forget_all();
  if (callers_record) registers.set(kFramePointer, *callers_record);
  registers.set(kStackPointer, record + 16);
  cursor.pc = {*return_address & kAddressMask};
  cursor.pc_is_exact = false;
  cursor.sp_is_lower_bound = true;
  return callers_record ? Step::kMoved : Step::kStackEnded;
}

}  // namespace aarch64

const Architecture kAarch64Architecture{
    .pc_register = aarch64::kProgramCounter,
    .sp_register = aarch64::kStackPointer,
    .fp_register = aarch64::kFramePointer,
    .code_address_mask = aarch64::kAddressMask,
    .step_without_cfi = aarch64::step_without_cfi,
    .frame_search = &aarch64::kFrameSearch,
};

}  // namespace sonde
