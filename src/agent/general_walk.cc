#include "agent/general_walk.h"

#include "agent/loaded_object.h"
#include "agent/process.h"
#include "agent/processor_frames.h"

namespace sonde::agent {
namespace {

// Only a plain rule says how far it reads, so this guesses from the usual frames. `rule` may be
// null.
void probe_frame(const Rule* rule, const Cursor& cursor, ReadableStack& stack) {
  constexpr uint64_t kSignalContextBytes = 640;
  const Registers& registers = cursor.registers;
  stack.start_at(registers.get(kHostSp));
  stack.reaches(registers.get(kHostSp) + kSignalContextBytes);
  const bool is_plain = rule && !rule->cfa_is_expression && registers.has(rule->cfa_register);
  if (is_plain) stack.reaches(registers.get(rule->cfa_register) + rule->cfa_operand);
  if ((!is_plain || cursor.sp_is_lower_bound) && !(rule && rule->is_signal_frame) &&
      registers.has(kHostFp)) {
    stack.reaches(registers.get(kHostFp) + (is_plain ? rule->cfa_operand : kSignalContextBytes));
  }
}

GeneralWalk walk_from(Cursor cursor, uint64_t first_sp, ReadableStack& stack,
                      std::span<uint64_t> instructions) {
  GeneralWalk walk;
  while (walk.frame_count < instructions.size()) {
    const uint64_t sp = cursor.registers.get(kHostSp);
    const uint64_t pc = cursor.pc.value;
    const uint64_t instruction = cursor.instruction().value;
    const std::optional<LoadedObject> object = LoadedObject::holding(instruction);
    CfiSection frames;
    const std::optional<Rule> rule = object && pc != process.context_return_address
                                         ? object->rule_at(instruction, frames)
                                         : std::nullopt;
    const QuickRule::Kind kind =
        rule || cursor.pc_is_exact ? QuickRule::Kind::kFromFp : compile_quick_rule(pc).kind;
    if (kind == QuickRule::Kind::kNoCaller) break;
    probe_frame(rule ? &*rule : nullptr, cursor, stack);
    const StackMemory memory{sp, stack.bytes_from(sp)};
    uint64_t cfa = 0;
    const Step step = (rule ? rule->is_root : kind == QuickRule::Kind::kRoot) ? Step::kAtRoot
                      : rule ? apply_rule(host_architecture, *rule, cursor, memory, cfa)
                             : step_without_cfi(cursor, memory);
    const bool was_signal_frame = step == Step::kMoved && cursor.pc_is_exact;
    if (walk.frame_count != 0 || sp >= first_sp) {
      instructions[walk.frame_count++] = was_signal_frame ? pc : instruction;
    }
    walk.is_whole = step == Step::kAtRoot;
    const uint64_t callers_sp = cursor.registers.get(kHostSp);
    // A leaf may have no frame.
    const bool made_progress = callers_sp > sp || (callers_sp == sp && cursor.pc.value != pc);
    if (step != Step::kMoved || !(was_signal_frame ? is_readable(callers_sp) : made_progress)) {
      break;
    }
  }
  return walk;
}

}  // namespace

GeneralWalk walk_with_all_registers(uint64_t first_sp, ReadableStack& stack,
                                    std::span<uint64_t> instructions) {
  GeneralWalk found;
  auto walk = [&](Cursor cursor) { found = walk_from(cursor, first_sp, stack, instructions); };
  call_with_cursor(
      [](Cursor cursor, void* context) { (*static_cast<decltype(walk)*>(context))(cursor); },
      &walk);
  return found;
}

}  // namespace sonde::agent
