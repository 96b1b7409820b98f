#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "unwind/cfi_entry.h"

namespace sonde {

// Where the caller's value of one register is. The CFA is the caller's stack pointer.
struct RegisterRule {
  enum class Kind : uint8_t {
    kUnchanged,
    kUndefined,
    kSavedAtOffset,      // in memory at CFA + operand
    kOffset,             // CFA + operand itself
    kInRegister,         // in the register that the operand names
    kSavedAtExpression,  // the operand is the expression's offset in its section
    kExpression,
  };

  Kind kind = Kind::kUnchanged;
  uint8_t number = 0;
  int32_t operand = 0;

  bool operator==(const RegisterRule&) const = default;
};

// How to get from one instruction to its caller: a row of CFI, compiled.
struct Rule {
  // A signal frame on x86-64 restores 17 registers.
  static constexpr size_t kMostRegisters = 18;

  bool has_cfi = false;  // else the caller must be guessed
  bool is_root = false;
  bool is_signal_frame = false;
  bool cfa_is_expression = false;
  uint8_t cfa_register = 0;
  uint8_t return_register = 0;
  uint8_t register_count = 0;
  int32_t cfa_operand = 0;  // an offset from `cfa_register`, or of the expression in `section`
  // If it only restores registers from the frame, as nearly all do, the bytes that those span
  // below the CFA. Else 0.
  uint32_t saved_bytes = 0;
  const CfiSection* section = nullptr;
  std::array<RegisterRule, kMostRegisters> registers;

  // Null if the caller's value is still in the register.
  const RegisterRule* rule_of(unsigned number) const {
    for (size_t i = 0; i < register_count; ++i) {
      if (registers[i].number == number) return &registers[i];
    }
    return nullptr;
  }
  // From the CFA. Nothing unless it is saved in the frame.
  std::optional<int32_t> saved_offset_of(unsigned number) const {
    const RegisterRule* rule = rule_of(number);
    return rule && rule->kind == RegisterRule::Kind::kSavedAtOffset ? std::optional(rule->operand)
                                                                    : std::nullopt;
  }
  bool operator==(const Rule&) const = default;
};

// Runs the FDE's instructions up to `address`. Nothing if they are malformed.
std::optional<Rule> compile_rule(const CfiSection& section, const Fde& fde, ElfAddress address);

}  // namespace sonde
