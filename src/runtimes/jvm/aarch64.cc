#include "unwind/aarch64.h"

#include "runtimes/aarch64_instructions.h"
#include "runtimes/jvm/processor.h"

namespace sonde::jvm {
namespace arm {
namespace {

using aarch64::decode;
using aarch64::Instruction;
using aarch64::kInstructionBytes;
using Kind = Instruction::Kind;

constexpr unsigned kCallersSpAtExit = 20;

uint64_t callers_sp_at_entry(const Cursor& cursor, int java_version) {
  return value_of(cursor, java_version >= 20 ? 19 : 13);
}

bool is_called_directly(const Cursor& cursor, uint64_t /*last_sp*/, const CodeCache& code) {
  return code.is_in_interpreter(link_register_of(cursor));
}

Caller caller_of_partial_frame(const Cursor& cursor, const StackMemory& stack, int java_version) {
  Caller caller = caller_in_record(fp_of(cursor), stack);
  const bool is_leaving = fp_of(cursor) == sp_of(cursor);
  const uint64_t saved_sp =
      is_leaving ? value_of(cursor, kCallersSpAtExit) : callers_sp_at_entry(cursor, java_version);
  caller.sp = std::max(caller.sp, {saved_sp});
  return caller;
}

std::vector<Caller> callers_between_frames(const Cursor& cursor, const StackMemory& /*stack*/,
                                           int java_version) {
  const uint64_t link = link_register_of(cursor);
  return {{link, callers_sp_at_entry(cursor, java_version), fp_of(cursor)},
          {link, value_of(cursor, kCallersSpAtExit), fp_of(cursor)},
          {link, sp_of(cursor), fp_of(cursor)}};
}

// `code` is the rest of the prologue.
FrameShape shape_in_prologue(std::string_view code, uint64_t frame_bytes) {
  int64_t sp_change = 0;
  for (size_t at = 0; at < code.size(); at += kInstructionBytes) {
    const Instruction next = decode(code, at);
    if (next.kind == Kind::kStoresRecord) {
      return FrameShape{static_cast<uint64_t>(sp_change + next.record_offset + 16)};
    }
    sp_change += next.sp_change;
  }
  return FrameShape::whole(frame_bytes + sp_change);
}

// What is yet to be popped shows an epilogue, and what was pushed around a call of the runtime.
std::optional<FrameShape> shape_after_prologue(std::string_view code, uint64_t frame_bytes) {
  int64_t sp_change = 0;
  std::optional<int64_t> sp_change_in_block;
  bool has_called = false;
  int64_t branch_target = 0;
  for (size_t at = 0; at < code.size(); at += kInstructionBytes) {
    const Instruction next = decode(code, at);
    if (next.kind == Kind::kLoadsRecord && !has_called) {
      return FrameShape::whole(sp_change + next.record_offset + 16);
    }
    if (next.kind == Kind::kReturn && !has_called) {
      return FrameShape{static_cast<uint64_t>(sp_change)};
    }
    // What follows a call that never returns belongs to another path.
    has_called |= next.kind == Kind::kCall;
    if (next.kind == Kind::kConditionalJump) {
      sp_change_in_block = sp_change_in_block.value_or(sp_change);
      branch_target = int64_t(at) + next.jump_distance;
    } else if (next.kind == Kind::kJump && branch_target > int64_t(at)) {
      at = branch_target - kInstructionBytes;  // the usual path has skipped this jump
    } else if (next.kind != Kind::kOther && next.kind != Kind::kCall) {
      break;
    }
    sp_change += next.sp_change;
  }
  const int64_t pushed_bytes = sp_change_in_block.value_or(sp_change);
  if (pushed_bytes <= 0 || frame_bytes == 0) return std::nullopt;
  return FrameShape::whole(frame_bytes + pushed_bytes);
}

std::optional<FrameShape> unusual_shape(const CodeBlob& blob, const Site& site, uint64_t pc) {
  if (site.code.size() < Site::kBytesBefore) return std::nullopt;
  const std::string_view code = std::string_view(site.code).substr(Site::kBytesBefore);
  if (pc < blob.frame_is_complete_from) {
    return shape_in_prologue(code.substr(0, blob.frame_is_complete_from - pc), blob.frame_bytes);
  }
  const Instruction last = decode(site.code, Site::kBytesBefore - kInstructionBytes);
  if (last.kind == Kind::kStoresRecord && decode(code, 0).kind == Kind::kSetsFpFromSp) {
    return FrameShape::whole(-last.sp_change);
  }
  return shape_after_prologue(code, blob.frame_bytes);
}

uint64_t bytes_of_loop_before(std::string_view code) {
  const bool is_poll = (field_at<uint32_t>(code, 0) & 0xfffffc1f) == 0xb940001f;  // ldr wzr, [x]
  for (size_t at = 0; is_poll && at < code.size(); at += kInstructionBytes) {
    const int64_t target = int64_t(at) + decode(code, at).jump_distance;
    if (target < 0) return -target;
  }
  return 0;
}

}  // namespace
}  // namespace arm

const Processor kAarch64Processor{
    .method_register = 12,
    .bytecode_register = 22,
    .bytecode_slot = 72,
    .least_frame_bytes = 88,
    .is_called_directly = arm::is_called_directly,
    .caller_of_partial_frame = arm::caller_of_partial_frame,
    .callers_between_frames = arm::callers_between_frames,
    .site_bytes = 192,
    .unusual_shape = arm::unusual_shape,
    .bytes_of_loop_before = arm::bytes_of_loop_before,
};

}  // namespace sonde::jvm
