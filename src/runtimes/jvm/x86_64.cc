#include <algorithm>

#include "runtimes/jvm/processor.h"

namespace sonde::jvm {
namespace x86_64 {
namespace {

using namespace std::string_view_literals;

// What the interpreter keeps in registers.
constexpr unsigned kReturnAddressAtEntry = 0;  // rax
constexpr unsigned kCallersSpAtExit = 3;       // rbx
constexpr unsigned kCallersSpAtEntry = 13;
constexpr unsigned kReturnAddressAtExit = 13;

// It is, if the stack is as it was at the call.
bool is_called_directly(const Cursor& cursor, uint64_t last_sp, const CodeCache& /*code*/) {
  return last_sp - sp_of(cursor) <= 8 || last_sp == value_of(cursor, kCallersSpAtEntry);
}

Caller caller_of_partial_frame(const Cursor& cursor, const StackMemory& stack,
                               int /*java_version*/) {
  const uint64_t fp = fp_of(cursor);
  Caller caller = caller_in_record(fp, stack);
  caller.sp =
      fp == sp_of(cursor) ? value_of(cursor, kCallersSpAtEntry) : stack.read(fp - kCallersSpSlot);
  return caller;
}

// The return address and the caller's stack pointer move through several places.
std::vector<Caller> callers_between_frames(const Cursor& cursor, const StackMemory& stack,
                                           int /*java_version*/) {
  const uint64_t sp = sp_of(cursor);
  const uint64_t fp = fp_of(cursor);
  const uint64_t sp_at_entry = value_of(cursor, kCallersSpAtEntry);
  const uint64_t sp_at_exit = value_of(cursor, kCallersSpAtExit);
  return {{stack.read(sp), sp_at_entry, fp},
          {value_of(cursor, kReturnAddressAtEntry), sp_at_entry, fp},
          {stack.read(sp + 8), sp_at_entry, fp},
          {stack.read(sp), sp_at_exit, fp},
          {value_of(cursor, kReturnAddressAtExit), sp_at_exit, fp},
          {stack.read(sp), sp + 8, fp}};
}

std::optional<FrameShape> unusual_shape(const CodeBlob& blob, const Site& site, uint64_t pc) {
  constexpr auto kPushRbp = "\x55"sv;
  constexpr auto kPopRbp = "\x5d"sv;
  constexpr auto kRet = "\xc3"sv;
  constexpr auto kMovRspToRbp = "\x48\x8b\xec"sv;
  constexpr auto kJumpIfAbove = "\x0f\x87"sv;
  constexpr FrameShape kNoFrame = FrameShape::at_entry(Arch::kX86_64);
  constexpr FrameShape kOnlyRecord = FrameShape::whole(16);
  const auto is_after = [&](std::string_view start, size_t size) {
    const size_t offset = std::min(Site::kBytesBefore - size, site.code.size());
    return std::string_view(site.code).substr(offset).starts_with(start);
  };
  const auto is_at = [&](std::string_view pattern) { return is_after(pattern, 0); };
  // `cmp rsp, [r15 + offset]` polls for a safepoint, between the frame's end and the return.
  const bool is_at_poll = is_at("\x49\x3b\xa7") || is_at("\x49\x3b\x67");
  const bool is_after_poll = is_after("\x49\x3b\xa7", 7) || is_after("\x49\x3b\x67", 4);
  if (is_at(kRet) || is_at_poll || (is_after_poll && is_at(kJumpIfAbove))) return kNoFrame;
  if (blob.method != 0 && is_at(kPopRbp)) return kOnlyRecord;
  if (is_after(kPushRbp, 1) && is_at(kMovRspToRbp)) return kOnlyRecord;
  if (pc >= blob.frame_is_complete_from) return std::nullopt;

  // A prologue pushes rbp and subtracts from rsp, or subtracts and then stores rbp. What follows
  // may check something, as a class's state.
  if (is_at("\x48\x83\xec") || is_at("\x48\x81\xec")) {
    return is_after(kPushRbp, 1) || is_after(kMovRspToRbp, 3) ? kOnlyRecord : kNoFrame;
  }
  if (is_at(kPushRbp)) return kNoFrame;
  const bool stores_rbp = is_at("\x48\x89\x6c\x24") || is_at("\x48\x89\xac\x24");
  return stores_rbp ? std::optional(FrameShape{blob.frame_bytes, false, true}) : std::nullopt;
}

uint64_t bytes_of_loop_before(std::string_view code) {
  if (!code.starts_with("\x41\x85") && !code.starts_with("\x85")) return 0;  // test eax, [register]
  for (size_t at = 2; at + 2 <= code.size(); ++at) {
    const auto opcode = field_at<uint8_t>(code, at);
    const bool is_near = opcode == 0x0f && field_at<uint8_t>(code, at + 1) >> 4 == 8;
    if (!is_near && opcode >> 4 != 7) continue;
    const int64_t target = is_near ? int64_t(at) + 6 + field_at<int32_t>(code, at + 2)
                                   : int64_t(at) + 2 + field_at<int8_t>(code, at + 1);
    if (target < 0) return -target;
  }
  return 0;
}

}  // namespace
}  // namespace x86_64

const Processor kX86_64Processor{
    .method_register = 3,  // rbx
    .bytecode_register = 13,
    .bytecode_slot = 64,
    .least_frame_bytes = 72,
    .is_called_directly = x86_64::is_called_directly,
    .caller_of_partial_frame = x86_64::caller_of_partial_frame,
    .callers_between_frames = x86_64::callers_between_frames,
    .site_bytes = 8,
    .unusual_shape = x86_64::unusual_shape,
    .bytes_of_loop_before = x86_64::bytes_of_loop_before,
};

}  // namespace sonde::jvm
