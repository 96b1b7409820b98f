#include "runtimes/v8/frame_walker.h"

#include "runtimes/v8/processor.h"

namespace sonde::v8 {
namespace {

// How far below the frame pointer a function's frame has each of its parts.
constexpr uint64_t kContextSlot = 8;  // in a frame of V8's own, a number
constexpr uint64_t kClosureSlot = 16;
constexpr uint64_t kArgumentCountSlot = 24;
constexpr uint64_t kBytecodeSlot = 32;
constexpr uint64_t kBytecodeOffsetSlot = 40;  // in baseline code, an object
constexpr uint64_t kFeedbackSlot = 48;        // before Node.js 22, the one above

bool is_generated(const CodeRegion* region) { return region && !region->cfi; }

bool is_frame_of_function(uint64_t fp, const StackMemory& stack) {
  const auto slot = [&](uint64_t below) { return stack.read(fp - below).value_or(0); };
  return is_object(slot(kContextSlot)) && is_object(slot(kClosureSlot)) &&
         slot(kArgumentCountSlot) <= UINT16_MAX;
}

RuntimeAddress unoptimized_frame(const Bytecode& bytecode, const Cursor& cursor,
                                 const StackMemory& stack) {
  const uint64_t fp = fp_of(cursor);
  const uint64_t saved = stack.read(fp - kBytecodeOffsetSlot).value_or(1);
  if (!is_number(saved)) return bytecode.function.frame_at({});
  // The frame has the offset of the latest call.
  const uint64_t live = value_of(cursor, kProcessor.bytecode_offset_register);
  const bool has_registers =
      stack.read(fp - kBytecodeSlot) == value_of(cursor, kProcessor.bytecode_register) &&
      bytecode.offsets.contains(live);
  const uint64_t offset = has_registers ? live : number_in(saved);
  return bytecode.function.frame_at(bytecode.offsets.contains(offset)
                                        ? bytecode.positions.at(offset - bytecode.offsets.begin)
                                        : SourcePosition(),
                                    true);
}

Step leave_frame(Cursor& cursor, const StackMemory& stack) {
  return move_to(caller_in_record(fp_of(cursor), stack), cursor);
}

}  // namespace

std::optional<Step> FrameWalker::step(Cursor& cursor, const StackMemory& stack, const CodeMap& map,
                                      RuntimeAddress& frame_address) {
  const Code* code = is_generated(cursor.region) ? code_.find(cursor.instruction().value) : nullptr;
  if (code && code->function) return step_optimized(*code, cursor, stack, map, frame_address);
  if (code) frame_address = stub_label_;
  const bool is_built_in = !code;

  const uint64_t fp = fp_of(cursor);
  if (fp < sp_of(cursor) + kArgumentCountSlot || !is_frame_of_function(fp, stack)) {
    return std::nullopt;
  }
  // A built-in that makes no frame, as most of the interpreter's, runs on that of its caller.
  const bool has_left_built_in = std::exchange(cursor.inlined_count, 0) != 0;
  const bool is_on_top = cursor.pc_is_exact && !has_left_built_in;
  if (is_on_top && return_to_optimized_code(cursor, stack, map)) return Step::kMoved;
  const uint64_t closure = stack.read(fp - kClosureSlot).value_or(0);
  const bool is_complete = fp >= sp_of(cursor) + kBytecodeOffsetSlot;
  const uint64_t in_bytecode_slot = is_complete ? stack.read(fp - kBytecodeSlot).value_or(0) : 0;
  const Bytecode* bytecode = functions_.find_bytecode(
      in_bytecode_slot, {closure,
                         {stack.read(fp - kFeedbackSlot).value_or(0),
                          stack.read(fp - kBytecodeOffsetSlot).value_or(0)}});
  if (!bytecode && functions_.is_built_in(closure)) return std::nullopt;
  if (!bytecode && !cursor.pc_is_exact && return_to_optimized_code(cursor, stack, map)) {
    return Step::kMoved;
  }
  if (is_on_top && is_built_in) {
    cursor.inlined_count = 1;
    return Step::kMoved;
  }
  if (bytecode) {
    frame_address = unoptimized_frame(*bytecode, cursor, stack);
  } else if (functions_.is_bytecode(in_bytecode_slot)) {
    frame_address = unnamed_label_;  // the closure has moved, and another may have its place
  } else {
    const std::optional<Function> function = functions_.find(functions_.shared_of(closure));
    frame_address = function ? function->frame_at({}) : unnamed_label_;
  }
  return leave_frame(cursor, stack);
}

// From code that has linked no frame.
bool FrameWalker::return_to_optimized_code(Cursor& cursor, const StackMemory& stack,
                                           const CodeMap& map) {
  const auto may_follow_call = architecture_of(kHostArch).frame_search->may_follow_call;
  for (size_t i = 0; const auto shape = kProcessor.guess_unlinked_shape(i, cursor, stack); ++i) {
    const Caller caller = caller_by_shape(*shape, cursor, stack);
    const uint64_t word = caller.pc.value_or(0);
    const CodeRegion* region = map.find({word});
    if (!region || !may_follow_call(*region, {word})) continue;
    const Code* code = is_generated(region) ? code_.guess(word - 1) : nullptr;
    if (!code) continue;
    if (!code->function) return false;
    const CodeRegion with_code{{{code->range.begin}, {code->range.end}},
                               {},
                               nullptr,
                               as_bytes(code->instructions).first(word - code->range.begin)};
    if (may_follow_call(with_code, {word})) return move_to(caller, cursor) == Step::kMoved;
  }
  return false;
}

Step FrameWalker::step_optimized(const Code& code, Cursor& cursor, const StackMemory& stack,
                                 const CodeMap& map, RuntimeAddress& frame_address) const {
  const size_t offset = cursor.instruction().value - code.range.begin;
  SourcePosition position = code.positions.at(offset);
  const auto call_of = [&](SourcePosition inner) -> const Code::InlinedCall* {
    const uint32_t index = inner.inlined_call().value_or(UINT32_MAX);
    return index < code.inlined_calls.size() ? &code.inlined_calls[index] : nullptr;
  };
  for (uint16_t left = cursor.inlined_count; left > 0 && call_of(position); --left) {
    position = call_of(position)->position;
  }
  if (const Code::InlinedCall* call = call_of(position)) {
    frame_address = call->callee ? call->callee->frame_at(position) : unnamed_label_;
    return ++cursor.inlined_count <= code.inlined_calls.size() ? Step::kMoved : Step::kFailed;
  }
  cursor.inlined_count = 0;
  frame_address = code.function ? code.function->frame_at(position) : unnamed_label_;

  if (const std::optional<FrameShape> shape =
          cursor.pc_is_exact ? kProcessor.unlinked_shape(code.instructions, offset)
                             : std::nullopt) {
    const Caller caller = caller_by_shape(*shape, cursor, stack);
    if (map.find({caller.pc.value_or(0)})) return move_to(caller, cursor);
  }
  return leave_frame(cursor, stack);
}

}  // namespace sonde::v8
