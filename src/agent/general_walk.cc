#include "agent/general_walk.h"

#include "agent/loaded_object.h"
#include "agent/process.h"
#include "agent/quick_rule.h"
#include "unwind/x86_64.h"

namespace sonde::agent {
namespace {

[[gnu::always_inline]] inline Cursor cursor_here() {
  constexpr std::array<unsigned, 7> kNumbers = {3, kRbp, kRsp, 12, 13, 14, 15};
  std::array<uint64_t, kNumbers.size()> values{};
  uint64_t pc = 0;
  asm volatile(
      "mov %%rbx, 0(%1); mov %%rbp, 8(%1); mov %%rsp, 16(%1); mov %%r12, 24(%1)\n"
      "mov %%r13, 32(%1); mov %%r14, 40(%1); mov %%r15, 48(%1); lea 0(%%rip), %0"
      : "=&a"(pc)
      : "c"(values.data())
      : "memory");
  Cursor cursor{.pc = {pc}};
  for (size_t i = 0; i < kNumbers.size(); ++i) cursor.registers.set(kNumbers[i], values[i]);
  return cursor;
}

Rule frame_pointer_rule() {
  constexpr auto kSaved = RegisterRule::Kind::kSavedAtOffset;
  return {.has_cfi = true,
          .cfa_register = kRbp,
          .return_register = kRip,
          .register_count = 2,
          .cfa_operand = 16,
          .registers = {{{kSaved, kRbp, -16}, {kSaved, kRip, -8}}}};
}

// An expression does not say how far it reads, so this guesses from the usual ones.
void probe_frame(const Rule& rule, const Registers& registers, ReadableStack& stack) {
  constexpr uint64_t kSignalContextBytes = 512;
  stack.start_at(registers.get(kRsp));
  stack.reaches(registers.get(kRsp) + kSignalContextBytes);
  if (!rule.cfa_is_expression && registers.has(rule.cfa_register)) {
    stack.reaches(registers.get(rule.cfa_register) + rule.cfa_operand);
  } else if (!rule.is_signal_frame && registers.has(kRbp)) {
    stack.reaches(registers.get(kRbp) + kSignalContextBytes);
  }
}

}  // namespace

GeneralWalk walk_with_all_registers(uint64_t first_sp, ReadableStack& stack,
                                    std::span<uint64_t> instructions) {
  GeneralWalk walk;
  Cursor cursor = cursor_here();
  while (walk.frame_count < instructions.size()) {
    const uint64_t sp = cursor.registers.get(kRsp);
    const uint64_t instruction = cursor.instruction().value;
    const std::optional<LoadedObject> object = LoadedObject::holding(instruction);
    CfiSection frames;
    std::optional<Rule> rule = object ? object->rule_at(instruction, frames) : std::nullopt;
    if (!rule || cursor.pc.value == process.context_return_address) {
      const QuickRule::Kind kind =
          cursor.pc_is_exact ? QuickRule::Kind::kFromFp : compile_quick_rule(cursor.pc.value).kind;
      if (kind == QuickRule::Kind::kNoCaller) break;
      rule = frame_pointer_rule();
      rule->is_root = kind == QuickRule::Kind::kRoot;
    }
    if (walk.frame_count != 0 || sp >= first_sp) {
      instructions[walk.frame_count++] = rule->is_signal_frame ? cursor.pc.value : instruction;
    }
    probe_frame(*rule, cursor.registers, stack);
    uint64_t cfa = 0;
    const Step step = rule->is_root ? Step::kAtRoot
                                    : apply_rule(kX86_64Architecture, *rule, cursor,
                                                 {sp, stack.bytes_from(sp)}, cfa);
    walk.is_whole = step == Step::kAtRoot;
    const uint64_t callers_sp = cursor.registers.get(kRsp);
    if (step != Step::kMoved ||
        (cursor.pc_is_exact ? !is_readable(callers_sp) : callers_sp <= sp)) {
      break;
    }
  }
  return walk;
}

}  // namespace sonde::agent
