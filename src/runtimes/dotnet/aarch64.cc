#include "runtimes/aarch64_instructions.h"
#include "runtimes/dotnet/processor.h"
#include "runtimes/process_memory.h"

namespace sonde::dotnet {
namespace arm {
namespace {

// Every method links its frame.
MethodFrame frame_at(std::string_view code, size_t offset) {
  if (!aarch64::is_outside_linked_frame(code, offset)) return {MethodFrame::Link::kFramePointer};
  return {.shape = FrameShape::at_entry(Arch::kAarch64)};
}

// The number of instructions is in the entry's second word, or where that leads.
Range<uint32_t> range_of_entry(std::string_view entry, const Processor::ReadWord& read_word) {
  const auto [begin, data] = field_at<std::array<uint32_t, 2>>(entry, 0);
  const bool is_packed = data % 4 != 0;
  const uint32_t count = is_packed ? data >> 2 & 0x7ff : read_word(data) & 0x3ffff;
  return {begin, begin + 4 * count};
}

}  // namespace
}  // namespace arm

const Processor kAarch64Processor{
    .frame_at = arm::frame_at,
    .entry_bytes = 8,
    .range_of_entry = arm::range_of_entry,
};

}  // namespace sonde::dotnet
