#include "runtimes/v8/processor.h"

namespace sonde::v8 {
namespace x86_64 {
namespace {

std::optional<FrameShape> unlinked_shape(std::string_view instructions, size_t offset) {
  constexpr std::string_view kPrologue = "\x55\x48\x89\xe5";  // push rbp; mov rbp, rsp
  constexpr std::string_view kEpilogue = "\x48\x8b\xe5\x5d";  // mov rsp, rbp; pop rbp
  constexpr size_t kLongestEntryBytes = 128;
  constexpr size_t kLongestExitBytes = 32;  // it drops the arguments
  constexpr FrameShape kNoFrame = FrameShape::at_entry(Arch::kX86_64);
  const size_t prologue = instructions.substr(0, kLongestEntryBytes).find(kPrologue);
  if (prologue != std::string_view::npos && offset <= prologue + 1) {
    return offset <= prologue ? kNoFrame : FrameShape::whole(16);
  }
  const size_t epilogue = instructions.substr(0, offset).rfind(kEpilogue);
  return epilogue != std::string_view::npos && offset - epilogue <= kLongestExitBytes
             ? std::optional(kNoFrame)
             : std::nullopt;
}

// It may have pushed some registers.
std::optional<FrameShape> guess_unlinked_shape(size_t index, const Cursor& cursor,
                                               const StackMemory& /*stack*/) {
  constexpr uint64_t kMostPushedBytes = 400;
  const uint64_t pushed_bytes = 8 * index;
  if (pushed_bytes >= std::min(kMostPushedBytes, fp_of(cursor) - sp_of(cursor))) {
    return std::nullopt;
  }
  return FrameShape{.bytes = pushed_bytes + 8, .has_saved_return_address = true};
}

}  // namespace
}  // namespace x86_64

const Processor kX86_64Processor{
    .bytecode_offset_register = 9,
    .bytecode_register = 12,
    .unlinked_shape = x86_64::unlinked_shape,
    .guess_unlinked_shape = x86_64::guess_unlinked_shape,
};

}  // namespace sonde::v8
