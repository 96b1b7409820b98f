#include "runtimes/jvm/x86_64_frames.h"

#include <algorithm>

#include "unwind/x86_64.h"

namespace sonde::jvm {
namespace {

using namespace std::string_view_literals;

// What the interpreter keeps in registers.
constexpr unsigned kReturnAddressAtEntry = 0;  // rax
constexpr unsigned kMethodAtEntry = 3;         // rbx
constexpr unsigned kCallersSpAtExit = 3;
constexpr unsigned kBytecodePointer = 13;
constexpr unsigned kCallersSpAtEntry = 13;
constexpr unsigned kReturnAddressAtExit = 13;

// How far below the frame pointer an interpreted frame has each of its parts.
constexpr uint64_t kCallersSpSlot = 8;
constexpr uint64_t kLastSpSlot = 16;  // 0 unless it is calling a method
constexpr uint64_t kMethodSlot = 24;
constexpr uint64_t kBytecodeSlot = 64;
constexpr uint64_t kFixedSlotsBytes = 72;

constexpr uint64_t kMostArgumentBytes = 4 * kKiB;

uint64_t value_of(const Cursor& cursor, unsigned number) {
  return cursor.registers.has(number) ? cursor.registers.get(number) : 0;
}

bool code_matches(const Site& site, int offset, std::string_view pattern) {
  const size_t start = std::min(Site::kBytesBefore + offset, site.code.size());
  return std::string_view(site.code).substr(start).starts_with(pattern);
}

// The bytes on top of the return address, if the frame is not whole at this instruction.
std::optional<uint64_t> bytes_of_partial_frame(const CodeBlob& blob, const Site& site,
                                               uint64_t pc) {
  constexpr auto kPushRbp = "\x55"sv;
  constexpr auto kPopRbp = "\x5d"sv;
  constexpr auto kRet = "\xc3"sv;
  constexpr auto kMovRspToRbp = "\x48\x8b\xec"sv;
  constexpr auto kJumpIfAbove = "\x0f\x87"sv;
  const auto is_at = [&](std::string_view pattern) { return code_matches(site, 0, pattern); };
  const auto is_after = [&](std::string_view start, int size) {
    return code_matches(site, -size, start);
  };
  // `cmp rsp, [r15 + offset]` polls for a safepoint, between the frame's end and the return.
  const bool is_at_poll = is_at("\x49\x3b\xa7") || is_at("\x49\x3b\x67");
  const bool is_after_poll = is_after("\x49\x3b\xa7", 7) || is_after("\x49\x3b\x67", 4);
  if (is_at(kRet) || is_at_poll || (is_after_poll && is_at(kJumpIfAbove))) return 0;
  if (blob.method != 0 && is_at(kPopRbp)) return 8;
  if (is_after(kPushRbp, 1) && is_at(kMovRspToRbp)) return 8;
  if (pc >= blob.frame_is_complete_from) return std::nullopt;

  // A prologue pushes rbp and subtracts from rsp, or subtracts and then stores rbp. What follows
  // may check something, as a class's state.
  const bool is_at_subtraction = is_at("\x48\x83\xec") || is_at("\x48\x81\xec");
  if (is_at_subtraction) return is_after(kPushRbp, 1) || is_after(kMovRspToRbp, 3) ? 8 : 0;
  if (is_at(kPushRbp)) return 0;
  return std::nullopt;
}

bool is_about_to_store_rbp(const Site& site) {
  return code_matches(site, 0, "\x48\x89\x6c\x24") || code_matches(site, 0, "\x48\x89\xac\x24");
}

}  // namespace

FrameWalker::FrameWalker(int java_version, CodeCache& code, Methods& methods, SourceFrames& frames)
    : has_relative_slots_(java_version >= 22),
      code_(code),
      methods_(methods),
      interpreter_label_(frames.label("Interpreter")),
      call_stub_label_(frames.label("call_stub")),
      unnamed_label_(frames.label(std::string(kUnnamedCodeName))) {}

std::optional<Step> FrameWalker::step(Cursor& cursor, const StackMemory& stack,
                                      RuntimeAddress& frame_address) {
  if (!code_.holds(cursor.pc.value)) return std::nullopt;
  if (code_.is_in_interpreter(cursor.pc.value)) {
    return step_interpreted(cursor, stack, frame_address);
  }
  if (!cursor.pc_is_exact && code_.is_in_call_stub(cursor.pc.value)) {
    frame_address = call_stub_label_;
    return std::nullopt;  // it has a frame pointer, as C would
  }
  CodeBlob* blob = code_.find_blob(cursor.instruction().value);
  frame_address = unnamed_label_;
  if (!blob) return Step::kFailed;
  if (blob->method != 0) return step_compiled(*blob, cursor, stack, frame_address);
  const Site& site = code_.site_at(*blob, cursor.pc.value, !cursor.pc_is_exact);
  frame_address = site.frames[0];
  return step_stub(*blob, site, cursor, stack);
}

std::optional<RuntimeAddress> FrameWalker::interpreted_frame(uint64_t fp, uint64_t live_bytecode,
                                                             const StackMemory& stack) {
  const std::optional<uint64_t> saved_bytecode = stack.read(fp - kBytecodeSlot);
  const Method* method =
      saved_bytecode ? methods_.find(stack.read(fp - kMethodSlot).value_or(0)) : nullptr;
  if (!method) return std::nullopt;
  const Range<uint64_t> bytecode = method->bytecode;
  const uint64_t pointer = bytecode.contains(live_bytecode) ? live_bytecode : *saved_bytecode;
  if (bytecode.size() != 0 && !bytecode.contains(pointer)) return std::nullopt;
  uint64_t index = pointer - bytecode.begin;
  // The interpreter moves on before it waits for a monitor.
  if (live_bytecode == 0 && sp_at_last_call(fp, stack) == 0 &&
      std::ranges::binary_search(method->monitor_entries, index - 1)) {
    --index;
  }
  return SourceFrames::stand_in(method->function, method->line_at(index), true);
}

uint64_t FrameWalker::sp_at_last_call(uint64_t fp, const StackMemory& stack) const {
  const uint64_t slot = stack.read(fp - kLastSpSlot).value_or(0);
  return slot != 0 && has_relative_slots_ ? fp + 8 * slot : slot;
}

Step FrameWalker::step_interpreted(Cursor& cursor, const StackMemory& stack,
                                   RuntimeAddress& frame_address) {
  const uint64_t fp = value_of(cursor, kRbp);
  const uint64_t sp = cursor.registers.get(kRsp);
  const uint64_t live_bytecode = cursor.pc_is_exact ? value_of(cursor, kBytecodePointer) : 0;
  std::optional<RuntimeAddress> frame = interpreted_frame(fp, live_bytecode, stack);
  // While a method is entered or left, the frame pointer is that of some caller. It is the direct
  // one if the stack is as it was at its call.
  if (const uint64_t last_sp = sp_at_last_call(fp, stack);
      cursor.pc_is_exact && last_sp != 0 && last_sp - sp > 8 &&
      last_sp != value_of(cursor, kCallersSpAtEntry)) {
    frame.reset();
  }
  frame_address = frame.value_or(interpreter_label_);
  const Caller caller{stack.read(fp + 8), stack.read(fp - kCallersSpSlot), stack.read(fp)};
  if (frame) return move_to(caller, Callee::kJava, cursor, stack);
  if (!cursor.pc_is_exact) return fp >= sp && !caller.pc ? Step::kStackEnded : Step::kFailed;
  if (fp - sp >= kFixedSlotsBytes) return step_between_frames(cursor, stack);

  if (const Method* entered = methods_.find(value_of(cursor, kMethodAtEntry))) {
    frame_address = SourceFrames::stand_in(entered->function, entered->line_at(0), true);
  }
  return move_to({caller.pc, fp == sp ? value_of(cursor, kCallersSpAtEntry) : caller.sp, caller.fp},
                 Callee::kGuessed, cursor, stack);
}

// Between compiled and interpreted code, the return address and the caller's stack pointer move
// through several places.
Step FrameWalker::step_between_frames(Cursor& cursor, const StackMemory& stack) {
  const uint64_t sp = cursor.registers.get(kRsp);
  const uint64_t fp = value_of(cursor, kRbp);
  const uint64_t sp_at_entry = value_of(cursor, kCallersSpAtEntry);
  const uint64_t sp_at_exit = value_of(cursor, kCallersSpAtExit);
  for (const Caller& caller :
       {Caller{stack.read(sp), sp_at_entry, fp},
        Caller{value_of(cursor, kReturnAddressAtEntry), sp_at_entry, fp},
        Caller{stack.read(sp + 8), sp_at_entry, fp}, Caller{stack.read(sp), sp_at_exit, fp},
        Caller{value_of(cursor, kReturnAddressAtExit), sp_at_exit, fp},
        Caller{stack.read(sp), sp + 8, fp}}) {
    if (*caller.sp - sp < kMostArgumentBytes &&
        move_to(caller, Callee::kGuessed, cursor, stack) == Step::kMoved) {
      return Step::kMoved;
    }
  }
  return Step::kFailed;
}

Step FrameWalker::step_compiled(CodeBlob& blob, Cursor& cursor, const StackMemory& stack,
                                RuntimeAddress& frame_address) {
  const uint64_t sp = cursor.registers.get(kRsp);
  uint64_t pc = cursor.pc.value;
  if (!cursor.pc_is_exact && pc >= blob.stubs_start && !blob.debug_info.points.empty()) {
    const uint64_t original = stack.read(sp + blob.original_pc_offset).value_or(0);
    if (blob.code.contains(original)) pc = original;
  }
  const Site& site = code_.site_at(blob, pc, !cursor.pc_is_exact);
  frame_address = site.frames[std::min<size_t>(cursor.inlined_count, site.frames.size() - 1)];
  if (++cursor.inlined_count < site.frames.size()) return Step::kMoved;
  cursor.inlined_count = 0;

  const uint64_t fp = value_of(cursor, kRbp);
  const uint64_t end = sp + blob.frame_bytes;
  const Caller whole{
      stack.read(end - 8), end,
      is_about_to_store_rbp(site) && pc < blob.frame_is_complete_from ? fp : stack.read(end - 16)};
  if (site.follows_java_call) return move_to(whole, Callee::kJava, cursor, stack);
  const std::optional<uint64_t> pushed =
      blob.frame_bytes == 0 ? 0 : bytes_of_partial_frame(blob, site, pc);
  const Caller partial{stack.read(sp + pushed.value_or(0)), sp + pushed.value_or(0) + 8,
                       pushed == 8 ? stack.read(sp) : fp};
  if (pushed) return move_to(partial, Callee::kJava, cursor, stack);

  // `blob` may not outlive a look at the caller.
  const bool is_at_edge = pc < blob.frame_is_complete_from ||
                          (pc >= blob.stubs_start && !blob.debug_info.points.empty());
  const bool may_have_no_frame = cursor.pc_is_exact;
  if (is_at_edge && may_have_no_frame && !is_about_to_store_rbp(site) &&
      move_to(partial, Callee::kGuessed, cursor, stack) == Step::kMoved) {
    return Step::kMoved;
  }
  const Step step = move_to(whole, Callee::kJava, cursor, stack);
  return step == Step::kFailed && may_have_no_frame
             ? move_to(partial, Callee::kGuessed, cursor, stack)
             : step;
}

Step FrameWalker::step_stub(const CodeBlob& blob, const Site& site, Cursor& cursor,
                            const StackMemory& stack) {
  constexpr uint64_t kLargestStubFrameBytes = 4 * kKiB;
  const uint64_t sp = cursor.registers.get(kRsp);
  const uint64_t fp = value_of(cursor, kRbp);
  const uint64_t pushed = bytes_of_partial_frame(blob, site, cursor.pc.value).value_or(0);
  const bool is_adapter = blob.name.find("adapters") != std::string::npos;
  const uint64_t end = sp + blob.frame_bytes;
  const auto try_caller = [&](const Caller& caller) {
    return move_to(caller, Callee::kStub, cursor, stack);
  };
  // C++ calls this one, after each piece of code that it generates.
  if (blob.name.starts_with("flush_icache")) return return_through(sp, fp, cursor, stack);
  if (cursor.pc_is_exact && is_adapter) return step_between_frames(cursor, stack);
  if (cursor.pc_is_exact && try_caller({stack.read(sp + pushed), sp + pushed + 8,
                                        pushed == 8 ? stack.read(sp) : fp}) == Step::kMoved) {
    return Step::kMoved;
  }
  if (end != sp) {
    const Step step = try_caller({stack.read(end - 8), end, stack.read(end - 16)});
    if (step != Step::kFailed) return step;
  }
  // A stub that makes no frame has the frame pointer of the nearest interpreted method.
  if (fp - sp >= kLargestStubFrameBytes || interpreted_frame(fp, 0, stack)) return Step::kFailed;
  return try_caller({stack.read(fp + 8), fp + 16, stack.read(fp)});
}

Step FrameWalker::judge(const Caller& caller, Callee callee, const StackMemory& stack) {
  if (!caller.pc || !caller.sp || !caller.fp) return Step::kStackEnded;
  const auto verdict = [](bool is_sound) { return is_sound ? Step::kMoved : Step::kFailed; };
  if (code_.is_in_call_stub(*caller.pc)) {
    return verdict(*caller.fp - *caller.sp < kMostArgumentBytes);
  }
  if (code_.is_in_interpreter(*caller.pc)) {
    if (*caller.fp <= *caller.sp) return Step::kFailed;
    if (!stack.read(*caller.fp + 8)) return Step::kStackEnded;
    const uint64_t last_sp = sp_at_last_call(*caller.fp, stack);
    return verdict(interpreted_frame(*caller.fp, 0, stack) &&
                   (callee != Callee::kGuessed || last_sp - *caller.sp < kMostArgumentBytes));
  }
  CodeBlob* blob = code_.find_blob(*caller.pc - 1);
  // If it cannot be read, as once the process has ended, the walk ends there under no name.
  if (!blob) return verdict(callee == Callee::kJava && code_.holds(*caller.pc));
  // Stubs and the wrappers of native methods have no record of their calls.
  if (blob->debug_info.points.empty()) return verdict(callee != Callee::kGuessed);
  const bool is_deoptimized = *caller.pc >= blob->stubs_start;
  if (callee != Callee::kStub && !is_deoptimized &&
      !code_.site_at(*blob, *caller.pc, true).follows_java_call) {
    return Step::kFailed;
  }
  if (callee == Callee::kJava) return Step::kMoved;
  // A thread that stops at a safepoint as it returns has no frame any more.
  if (callee == Callee::kStub &&
      bytes_of_partial_frame(*blob, code_.site_at(*blob, *caller.pc, true), *caller.pc) == 0) {
    return Step::kMoved;
  }
  const uint64_t end = *caller.sp + blob->frame_bytes;
  return verdict(judge({stack.read(end - 8), end, stack.read(end - 16)}, Callee::kJava, stack) !=
                 Step::kFailed);
}

Step FrameWalker::move_to(const Caller& caller, Callee callee, Cursor& cursor,
                          const StackMemory& stack) {
  const Step step = judge(caller, callee, stack);
  if (step != Step::kMoved || !caller.pc || !caller.sp || !caller.fp) return step;
  cursor.pc = {*caller.pc};
  cursor.pc_is_exact = false;
  cursor.registers.forget_all();
  cursor.registers.set(kRsp, *caller.sp);
  cursor.registers.set(kRbp, *caller.fp);
  return step;
}

}  // namespace sonde::jvm
