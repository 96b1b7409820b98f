#include "unwind/architecture.h"
#include "unwind/expression.h"

namespace sonde {
namespace {

// What a leaf function may keep below the stack pointer, where the copy does not reach.
constexpr uint64_t kRedZoneBytes = 128;

std::optional<uint64_t> register_value(const Registers& registers, uint64_t number) {
  return registers.has(number) ? std::optional(registers.get(number)) : std::nullopt;
}

std::optional<uint64_t> callers_value(const Rule& rule, const RegisterRule& saved, uint64_t cfa,
                                      const Cursor& cursor, const StackMemory& memory) {
  using enum RegisterRule::Kind;
  const Registers& registers = cursor.registers;
  const auto evaluate = [&] {
    return evaluate_expression(rule.section->bytes.subspan(saved.operand), registers, memory, cfa);
  };
  const auto load = [&](uint64_t address) {
    // Compilers leave a register's rule in place after popping it, when it is back in the register.
    const bool was_popped = memory.lowest_address - address - 1 < kRedZoneBytes;
    return was_popped ? register_value(registers, saved.number) : memory.read(address);
  };
  switch (saved.kind) {
    case kSavedAtOffset: return load(cfa + saved.operand);
    case kOffset: return cfa + saved.operand;
    case kInRegister: return register_value(registers, saved.operand);
    case kExpression: return evaluate();
    case kSavedAtExpression: {
      const std::optional<uint64_t> address = evaluate();
      return address ? load(*address) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

void restore_registers(const Architecture& architecture, const Rule& rule, uint64_t cfa,
                       Cursor& cursor, const StackMemory& memory) {
  Registers& registers = cursor.registers;
  // Every rule speaks of the callee's registers, so none may change until all are read.
  std::array<uint64_t, Rule::kMostRegisters> values;
  uint32_t known = 0;
  for (size_t i = 0; i < rule.register_count; ++i) {
    const auto value = callers_value(rule, rule.registers[i], cfa, cursor, memory);
    values[i] = value.value_or(0);
    known |= uint32_t{value.has_value()} << i;
  }
  registers.set(architecture.sp_register, cfa);
  registers.forget(architecture.pc_register);
  for (size_t i = 0; i < rule.register_count; ++i) {
    const unsigned number = rule.registers[i].number;
    (known >> i & 1) ? registers.set(number, values[i]) : registers.forget(number);
  }
}

// The frame pointer points to the record that the function has saved, and so tells where its frame
// ends. Nothing if it has saved none.
std::optional<uint64_t> cfa_by_frame_record(const Architecture& architecture, const Rule& rule,
                                            const Registers& registers) {
  const std::optional<int32_t> record = rule.saved_offset_of(architecture.fp_register);
  if (!record || rule.saved_offset_of(rule.return_register) != *record + 8) return std::nullopt;
  const uint64_t cfa = registers.get(architecture.fp_register) - *record;
  const uint64_t least = registers.get(architecture.sp_register) + rule.cfa_operand;
  return cfa >= least ? std::optional(cfa) : std::nullopt;
}

}  // namespace

Step apply_rule(const Architecture& architecture, const Rule& rule, Cursor& cursor,
                const StackMemory& memory, uint64_t& cfa) {
  Registers& registers = cursor.registers;
  if (rule.cfa_is_expression) {
    registers.set(architecture.pc_register, cursor.pc.value);  // the rules of PLT stubs use it
    const std::optional<uint64_t> result = evaluate_expression(
        rule.section->bytes.subspan(rule.cfa_operand), registers, memory, std::nullopt);
    if (!result) return Step::kStackEnded;
    cfa = *result;
  } else {
    if (!registers.has(rule.cfa_register)) return Step::kFailed;
    cfa = registers.get(rule.cfa_register) + rule.cfa_operand;
  }
  if (cursor.sp_is_lower_bound) [[unlikely]] {
    cursor.sp_is_lower_bound = false;
    if (!rule.cfa_is_expression && rule.cfa_register == architecture.sp_register) {
      const std::optional<uint64_t> found = cfa_by_frame_record(architecture, rule, registers);
      if (!found) return Step::kFailed;
      cfa = *found;
    }
  }

  const uint64_t cfa_offset = cfa - memory.lowest_address;
  if (rule.saved_bytes != 0 && cfa_offset >= rule.saved_bytes &&
      cfa_offset <= memory.bytes.size()) {
    registers.set(architecture.sp_register, cfa);
    registers.forget(architecture.pc_register);
    registers.set_each(
        std::span(rule.registers).first(rule.register_count), [&](const RegisterRule& saved) {
          return load_unaligned<uint64_t>(memory.bytes.data() + cfa_offset + saved.operand);
        });
  } else {
    restore_registers(architecture, rule, cfa, cursor, memory);
  }

  if (!registers.has(rule.return_register)) return Step::kStackEnded;
  cursor.pc = {registers.get(rule.return_register) & architecture.code_address_mask};
  cursor.pc_is_exact = rule.is_signal_frame;
  return cursor.pc.value == 0 ? Step::kAtRoot : Step::kMoved;
}

}  // namespace sonde
