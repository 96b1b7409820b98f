#include "runtimes/jvm/frame_walker.h"

#include <algorithm>

#include "runtimes/jvm/processor.h"

namespace sonde::jvm {
namespace {

constexpr uint64_t kMostArgumentBytes = 4 * kKiB;

}  // namespace

FrameWalker::FrameWalker(int java_version, CodeCache& code, Methods& methods, SourceFrames& frames)
    : java_version_(java_version),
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
  const std::optional<uint64_t> saved_bytecode = stack.read(fp - kProcessor.bytecode_slot);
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
  const bool is_relative = java_version_ >= 22;
  return slot != 0 && is_relative ? fp + 8 * slot : slot;
}

Step FrameWalker::step_interpreted(Cursor& cursor, const StackMemory& stack,
                                   RuntimeAddress& frame_address) {
  const uint64_t fp = fp_of(cursor);
  const uint64_t sp = sp_of(cursor);
  const uint64_t live_bytecode =
      cursor.pc_is_exact ? value_of(cursor, kProcessor.bytecode_register) : 0;
  std::optional<RuntimeAddress> frame = interpreted_frame(fp, live_bytecode, stack);
  // While a method is entered or left, the frame pointer is that of some caller.
  if (const uint64_t last_sp = sp_at_last_call(fp, stack);
      cursor.pc_is_exact && last_sp != 0 &&
      !kProcessor.is_called_directly(cursor, last_sp, code_)) {
    frame.reset();
  }
  frame_address = frame.value_or(interpreter_label_);
  Caller caller = caller_in_record(fp, stack);
  // On aarch64 a frame may lie in room that an interpreted caller has kept for its operands.
  caller.sp = std::max(caller.sp, stack.read(fp - kCallersSpSlot));
  if (frame) return try_caller(caller, Callee::kJava, cursor, stack);
  if (!cursor.pc_is_exact) return fp >= sp && !caller.pc ? Step::kStackEnded : Step::kFailed;
  if (fp - sp >= kProcessor.least_frame_bytes) {
    return try_guesses(kProcessor.callers_between_frames(cursor, stack, java_version_), cursor,
                       stack);
  }
  if (const Method* entered = methods_.find(value_of(cursor, kProcessor.method_register))) {
    frame_address = SourceFrames::stand_in(entered->function, entered->line_at(0), true);
  }
  return try_caller(kProcessor.caller_of_partial_frame(cursor, stack, java_version_),
                    Callee::kGuessed, cursor, stack);
}

Step FrameWalker::step_compiled(CodeBlob& blob, Cursor& cursor, const StackMemory& stack,
                                RuntimeAddress& frame_address) {
  uint64_t pc = cursor.pc.value;
  if (!cursor.pc_is_exact && pc >= blob.stubs_start && !blob.debug_info.points.empty()) {
    const uint64_t original = stack.read(sp_of(cursor) + blob.original_pc_offset).value_or(0);
    if (blob.code.contains(original)) pc = original;
  }
  const Site& site = code_.site_at(blob, pc, !cursor.pc_is_exact);
  frame_address = site.frames[std::min<size_t>(cursor.inlined_count, site.frames.size() - 1)];
  if (++cursor.inlined_count < site.frames.size()) return Step::kMoved;
  cursor.inlined_count = 0;

  const auto try_shape = [&](const FrameShape& shape, Callee callee) {
    return try_caller(caller_by_shape(shape, cursor, stack), callee, cursor, stack);
  };
  const FrameShape whole = FrameShape::whole(blob.frame_bytes);
  if (site.follows_java_call) return try_shape(whole, Callee::kJava);
  const std::optional<FrameShape> shape =
      blob.frame_bytes == 0 ? FrameShape::at_entry() : kProcessor.unusual_shape(blob, site, pc);
  if (shape) return try_shape(*shape, Callee::kJava);

  // `blob` may not outlive a look at the caller.
  const bool is_at_edge = pc < blob.frame_is_complete_from ||
                          (pc >= blob.stubs_start && !blob.debug_info.points.empty());
  const bool may_have_no_frame = cursor.pc_is_exact;
  if (is_at_edge && may_have_no_frame &&
      try_shape(FrameShape::at_entry(), Callee::kGuessed) == Step::kMoved) {
    return Step::kMoved;
  }
  const Step step = try_shape(whole, Callee::kJava);
  return step == Step::kFailed && may_have_no_frame
             ? try_shape(FrameShape::at_entry(), Callee::kGuessed)
             : step;
}

Step FrameWalker::step_stub(const CodeBlob& blob, const Site& site, Cursor& cursor,
                            const StackMemory& stack) {
  constexpr uint64_t kLargestStubFrameBytes = 4 * kKiB;
  // C++ calls this one, after each piece of code that it generates.
  if (blob.name.starts_with("flush_icache")) {
    return move_to(caller_by_shape(FrameShape::at_entry(), cursor, stack), cursor);
  }
  if (cursor.pc_is_exact && blob.name.find("adapters") != std::string::npos) {
    return try_guesses(kProcessor.callers_between_frames(cursor, stack, java_version_), cursor,
                       stack);
  }
  const uint64_t fp = fp_of(cursor);
  const Caller linked = caller_in_record(fp, stack);
  // The link register is of no use once the stub has saved it, or has called something.
  const uint64_t link = link_register_of(cursor);
  const bool has_frame = link != 0 && (link == linked.pc || blob.code.contains(link));
  std::optional<FrameShape> shape = kProcessor.unusual_shape(blob, site, cursor.pc.value);
  if (!shape && !has_frame) shape = FrameShape::at_entry();

  const uint64_t frame_bytes = blob.frame_bytes;
  const auto try_shape = [&](const FrameShape& tried) {
    return try_caller(caller_by_shape(tried, cursor, stack), Callee::kStub, cursor, stack);
  };
  if (cursor.pc_is_exact && shape && try_shape(*shape) == Step::kMoved) return Step::kMoved;
  if (frame_bytes != 0) {
    const Step step = try_shape(FrameShape::whole(frame_bytes));
    if (step != Step::kFailed) return step;
  }
  // A stub that makes no frame has the frame pointer of the nearest interpreted method.
  if (fp - sp_of(cursor) >= kLargestStubFrameBytes || interpreted_frame(fp, 0, stack)) {
    return Step::kFailed;
  }
  return try_caller(linked, Callee::kStub, cursor, stack);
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
      kProcessor.unusual_shape(*blob, code_.site_at(*blob, *caller.pc, true), *caller.pc) ==
          FrameShape::at_entry()) {
    return Step::kMoved;
  }
  const Caller next = caller_in_record(*caller.sp + blob->frame_bytes - 16, stack);
  return verdict(judge(next, Callee::kJava, stack) != Step::kFailed);
}

Step FrameWalker::try_caller(const Caller& caller, Callee callee, Cursor& cursor,
                             const StackMemory& stack) {
  const Step step = judge(caller, callee, stack);
  return step == Step::kMoved ? move_to(caller, cursor) : step;
}

Step FrameWalker::try_guesses(std::span<const Caller> callers, Cursor& cursor,
                              const StackMemory& stack) {
  for (const Caller& caller : callers) {
    if (caller.sp.value_or(0) - sp_of(cursor) < kMostArgumentBytes &&
        try_caller(caller, Callee::kGuessed, cursor, stack) == Step::kMoved) {
      return Step::kMoved;
    }
  }
  return Step::kFailed;
}

}  // namespace sonde::jvm
