#include "unwind/expression.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "base/byte_reader.h"

namespace sonde {
namespace {

// Expressions can branch backwards.
constexpr int kMostOperations = 256;

std::optional<uint64_t> apply_binary_operator(uint8_t opcode, uint64_t left, uint64_t right) {
  const auto signed_left = static_cast<int64_t>(left);
  const auto signed_right = static_cast<int64_t>(right);
  switch (opcode) {
    case DW_OP_plus: return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul: return left * right;
    case DW_OP_and: return left & right;
    case DW_OP_or: return left | right;
    case DW_OP_xor: return left ^ right;
    case DW_OP_shl: return right < 64 ? left << right : 0;
    case DW_OP_shr: return right < 64 ? left >> right : 0;
    case DW_OP_shra: return signed_left >> std::min<uint64_t>(right, 63);
    case DW_OP_eq: return left == right;
    case DW_OP_ne: return left != right;
    case DW_OP_lt: return signed_left < signed_right;
    case DW_OP_le: return signed_left <= signed_right;
    case DW_OP_gt: return signed_left > signed_right;
    case DW_OP_ge: return signed_left >= signed_right;
    case DW_OP_mod: return right == 0 ? std::nullopt : std::optional(left % right);
    case DW_OP_div:
      if (signed_right == 0) return std::nullopt;
      return signed_right == -1 ? -left : static_cast<uint64_t>(signed_left / signed_right);
    default: return std::nullopt;
  }
}

class ExpressionMachine {
 public:
  ExpressionMachine(Bytes code, const Registers& registers, const StackMemory& memory)
      : reader_(code), registers_(registers), memory_(memory) {}

  std::optional<uint64_t> run(std::optional<uint64_t> first_value) {
    if (first_value) push(first_value);
    for (int count = 0; ok_ && !reader_.at_end(); ++count) {
      if (count == kMostOperations) return std::nullopt;
      execute(reader_.u8());
    }
    const uint64_t result = pop();
    return ok_ && reader_.ok() ? std::optional(result) : std::nullopt;
  }

 private:
  void execute(uint8_t opcode) {
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) return push(opcode - DW_OP_lit0);
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) return push_register(opcode - DW_OP_breg0);
    switch (opcode) {
      case DW_OP_nop: return;
      case DW_OP_bregx: return push_register(reader_.uleb128());
      case DW_OP_const1u: return push(reader_.u8());
      case DW_OP_const1s: return push(reader_.read<int8_t>());
      case DW_OP_const2u: return push(reader_.u16());
      case DW_OP_const2s: return push(reader_.read<int16_t>());
      case DW_OP_const4u: return push(reader_.u32());
      case DW_OP_const4s: return push(reader_.i32());
      case DW_OP_const8u:
      case DW_OP_const8s: return push(reader_.u64());
      case DW_OP_constu: return push(reader_.uleb128());
      case DW_OP_consts: return push(reader_.sleb128());
      case DW_OP_plus_uconst: return push(pop() + reader_.uleb128());
      case DW_OP_deref: return push(memory_.read(pop()));
      case DW_OP_deref_size: return push_low_bytes(memory_.read(pop()), reader_.u8());
      case DW_OP_neg: return push(-pop());
      case DW_OP_not: return push(~pop());
      case DW_OP_dup: return pick(0);
      case DW_OP_over: return pick(1);
      case DW_OP_pick: return pick(reader_.u8());
      case DW_OP_drop: pop(); return;
      case DW_OP_swap: return sink_top(2);
      case DW_OP_rot: return sink_top(3);
      case DW_OP_skip: return branch(true);
      case DW_OP_bra: return branch(pop() != 0);
      default: {
        const uint64_t right = pop();
        return push(apply_binary_operator(opcode, pop(), right));
      }
    }
  }

  void push(std::optional<uint64_t> value) {
    ok_ = ok_ && value && depth_ < stack_.size();
    if (ok_) stack_[depth_++] = *value;
  }

  uint64_t pop() {
    ok_ = ok_ && depth_ > 0;
    return ok_ ? stack_[--depth_] : 0;
  }

  void pick(size_t distance) {
    push(distance < depth_ ? std::optional(stack_[depth_ - 1 - distance]) : std::nullopt);
  }

  void sink_top(size_t count) {
    ok_ = ok_ && depth_ >= count;
    uint64_t* const end = stack_.data() + depth_;
    if (ok_) std::rotate(end - count, end - 1, end);
  }

  void push_register(uint64_t number) {
    const int64_t offset = reader_.sleb128();
    push(registers_.has(number) ? std::optional(registers_.get(number) + offset) : std::nullopt);
  }

  void push_low_bytes(std::optional<uint64_t> word, uint8_t size) {
    if (word && size < 8) *word &= (uint64_t{1} << (8 * size)) - 1;
    push(word);
  }

  void branch(bool is_taken) {
    const auto distance = reader_.read<int16_t>();
    if (is_taken) reader_.seek(reader_.position() + distance);
  }

  QuietByteReader reader_;
  const Registers& registers_;
  const StackMemory& memory_;
  std::array<uint64_t, 16> stack_{};
  size_t depth_ = 0;
  bool ok_ = true;
};

}  // namespace

std::optional<uint64_t> evaluate_expression(Bytes block, const Registers& registers,
                                            const StackMemory& memory,
                                            std::optional<uint64_t> first_value) {
  QuietByteReader reader(block);
  const Bytes code = reader.take(reader.uleb128());
  if (!reader.ok()) return std::nullopt;
  return ExpressionMachine(code, registers, memory).run(first_value);
}

}  // namespace sonde
