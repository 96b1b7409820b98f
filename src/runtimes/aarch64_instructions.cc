#include "runtimes/aarch64_instructions.h"

#include "runtimes/process_memory.h"
#include "unwind/aarch64.h"

namespace sonde::aarch64 {
namespace {

using Kind = Instruction::Kind;

uint32_t bits_of(uint32_t word, unsigned lowest, unsigned count) {
  return word >> lowest & ((1U << count) - 1);
}

int64_t signed_bits_of(uint32_t word, unsigned lowest, unsigned count) {
  return static_cast<int32_t>(word << (32 - lowest - count)) >> (32 - count);
}

// `ldp` or `stp`, with the stack pointer as its base.
Instruction decode_pair(uint32_t word) {
  const bool is_vector = bits_of(word, 26, 1) != 0;
  const uint32_t size = bits_of(word, 30, 2);
  const int64_t offset = signed_bits_of(word, 15, 7) * (4 << (is_vector ? size : size / 2));
  const bool moves_sp = bits_of(word, 23, 1) != 0;
  const bool adds_first = bits_of(word, 24, 1) != 0;
  const bool is_record =
      !is_vector && bits_of(word, 0, 5) == kFramePointer && bits_of(word, 10, 5) == kLinkRegister;
  const Kind kind = bits_of(word, 22, 1) != 0 ? Kind::kLoadsRecord : Kind::kStoresRecord;
  return {is_record ? kind : Kind::kOther, moves_sp ? offset : 0, adds_first ? offset : 0};
}

// `add` or `sub` with a number, which is also how the stack pointer is copied.
Instruction decode_sum(uint32_t word) {
  const uint32_t to = bits_of(word, 0, 5);
  const uint32_t from = bits_of(word, 5, 5);
  if (to == kFramePointer && from == kStackPointer) return {Kind::kSetsFpFromSp};
  if (to != kStackPointer) return {};
  if (from != kStackPointer) return {Kind::kSetsSpFromRegister};
  const int64_t number = int64_t{bits_of(word, 10, 12)} << 12 * bits_of(word, 22, 1);
  return {.sp_change = bits_of(word, 30, 1) != 0 ? -number : number};
}

bool is_in_prologue(std::string_view code, size_t offset) {
  constexpr size_t kLongestPrologueBytes = 256;
  for (size_t at = 0; at < kLongestPrologueBytes; at += kInstructionBytes) {
    if (decode(code, at).kind == Kind::kSetsFpFromSp) return offset <= at;
  }
  return false;  // it goes on in the frame of other code, as an exception handler does
}

bool is_in_epilogue(std::string_view code, size_t offset) {
  constexpr size_t kLongestEpilogueBytes = 64;
  for (size_t back = kInstructionBytes; back <= std::min(offset, kLongestEpilogueBytes);
       back += kInstructionBytes) {
    const Kind kind = decode(code, offset - back).kind;
    if (kind != Kind::kOther && kind != Kind::kConditionalJump) return kind == Kind::kLoadsRecord;
  }
  return false;
}

}  // namespace

Instruction decode(std::string_view code, size_t offset) {
  const auto word = field_at<uint32_t>(code, offset);
  const auto is = [word](uint32_t mask, uint32_t value) { return (word & mask) == value; };
  const auto conditional_jump = [word](unsigned distance_bits) {
    return Instruction{.kind = Kind::kConditionalJump,
                       .jump_distance = 4 * signed_bits_of(word, 5, distance_bits)};
  };
  if (is(0x3a0003e0, 0x280003e0)) return decode_pair(word);
  if (is(0xbf800000, 0x91000000)) return decode_sum(word);
  // `ldr` or `str` that moves the stack pointer.
  if (is(0x3b2007e0, 0x380007e0)) return {.sp_change = signed_bits_of(word, 12, 9)};
  if (is(0xff000010, 0x54000000) || is(0x7e000000, 0x34000000)) return conditional_jump(19);
  if (is(0x7e000000, 0x36000000)) return conditional_jump(14);  // on one bit
  if (is(0xfc000000, 0x94000000) || is(0xfeff0000, 0xd63f0000)) return {Kind::kCall};
  if (is(0xfc000000, 0x14000000) || is(0xfeff0000, 0xd61f0000)) return {Kind::kJump};
  return {is(0xffff0000, 0xd65f0000) ? Kind::kReturn : Kind::kOther};
}

bool is_outside_linked_frame(std::string_view code, size_t offset) {
  return is_in_prologue(code, offset) || is_in_epilogue(code, offset);
}

}  // namespace sonde::aarch64
