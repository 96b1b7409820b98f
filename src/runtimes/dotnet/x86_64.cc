// Small methods keep no frame pointer, but the compiler writes every prologue and epilogue in the
// same few ways.
#include <algorithm>

#include "runtimes/dotnet/processor.h"
#include "runtimes/process_memory.h"

namespace sonde::dotnet {
namespace x86_64 {
namespace {

using namespace std::string_view_literals;

constexpr uint8_t kPush = 0x50;  // plus the register
constexpr uint8_t kPop = 0x58;
constexpr uint8_t kRbpInOpcode = 5;

bool skip(std::string_view& code, std::string_view instruction, size_t operand_bytes = 0) {
  if (!code.starts_with(instruction)) return false;
  code.remove_prefix(std::min(instruction.size() + operand_bytes, code.size()));
  return true;
}

// Skips a push or a pop, and returns the number of its register.
std::optional<uint8_t> skip_stack_move(std::string_view& code, uint8_t opcode) {
  const size_t prefix_bytes = code.starts_with('\x41') ? 1 : 0;
  const auto number = static_cast<uint8_t>(field_at<uint8_t>(code, prefix_bytes) - opcode);
  if (number >= 8) return std::nullopt;
  code.remove_prefix(prefix_bytes + 1);
  return number + 8 * prefix_bytes;
}

std::optional<FrameShape> shape_in_epilogue(std::string_view code, size_t offset) {
  std::string_view rest = code.substr(offset);
  FrameShape shape = FrameShape::at_entry(Arch::kX86_64);
  while (const std::optional<uint8_t> popped = skip_stack_move(rest, kPop)) {
    shape.bytes += 8;
    shape.has_saved_fp = popped == kRbpInOpcode;
  }
  const size_t jump_target = code.size() - rest.size() + 5 + field_at<int32_t>(rest, 1);
  const bool is_far_jump =
      rest.starts_with("\x48\xff") && (field_at<uint8_t>(rest, 2) >> 3 & 7) == 4;
  const bool leaves = rest.starts_with('\xc3') || rest.starts_with("\xff\x25") || is_far_jump ||
                      (rest.starts_with('\xe9') && jump_target >= code.size());
  return leaves ? std::optional(shape) : std::nullopt;
}

MethodFrame frame_at(std::string_view code, size_t offset) {
  offset = std::min(offset, code.size());
  if (const auto shape = shape_in_epilogue(code, offset)) return {.shape = *shape};
  std::string_view done = code.substr(0, offset);
  if (code.starts_with("\x48\x8b\x45\x00\x50"sv)) return {MethodFrame::Link::kReplacedFrame};
  FrameShape shape = FrameShape::at_entry(Arch::kX86_64);
  while (!done.empty()) {
    const std::string_view instruction = done;
    if (const std::optional<uint8_t> pushed = skip_stack_move(done, kPush)) {
      shape.bytes += 8;
      shape.has_saved_fp |= pushed == kRbpInOpcode;  // it is always pushed first
    } else if (skip(done, "\x48\x83\xec", 1)) {      // sub rsp
      shape.bytes += field_at<uint8_t>(instruction, 3);
    } else if (skip(done, "\x48\x81\xec", 4)) {
      shape.bytes += field_at<uint32_t>(instruction, 3);
    } else if (skip(done, "\x48\x8b\xec") || skip(done, "\x48\x8d\x6c\x24") ||
               skip(done, "\x48\x8d\xac\x24") ||
               // A large frame is first probed, from r11 down.
               (shape.has_saved_fp && skip(done, "\x4c\x8d\x9c\x24"))) {
      return {MethodFrame::Link::kFramePointer};
    } else if (!skip(done, "\xc5\xf8\x77")) {  // vzeroupper
      break;
    }
  }
  return {.shape = shape};
}

Range<uint32_t> range_of_entry(std::string_view entry, const Processor::ReadWord& /*read_word*/) {
  return {field_at<uint32_t>(entry, 0), field_at<uint32_t>(entry, 4)};
}

}  // namespace
}  // namespace x86_64

const Processor kX86_64Processor{
    .frame_at = x86_64::frame_at,
    .entry_bytes = 12,
    .range_of_entry = x86_64::range_of_entry,
};

}  // namespace sonde::dotnet
