#include "runtimes/aarch64_instructions.h"
#include "runtimes/v8/processor.h"

namespace sonde::v8 {
namespace arm {
namespace {

constexpr FrameShape kNoFrame = FrameShape::at_entry(Arch::kAarch64);

std::optional<FrameShape> unlinked_shape(std::string_view instructions, size_t offset) {
  return aarch64::is_outside_linked_frame(instructions, offset) ? std::optional(kNoFrame)
                                                                : std::nullopt;
}

// Until its first call, code that has linked a frame has the same address in the link register.
std::optional<FrameShape> guess_unlinked_shape(size_t index, const Cursor& cursor,
                                               const StackMemory& stack) {
  const bool is_linked = caller_in_record(fp_of(cursor), stack).pc == link_register_of(cursor);
  return index == 0 && !is_linked ? std::optional(kNoFrame) : std::nullopt;
}

}  // namespace
}  // namespace arm

const Processor kAarch64Processor{
    .bytecode_offset_register = 19,
    .bytecode_register = 20,
    .unlinked_shape = arm::unlinked_shape,
    .guess_unlinked_shape = arm::guess_unlinked_shape,
};

}  // namespace sonde::v8
