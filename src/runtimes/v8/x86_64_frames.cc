#include "runtimes/v8/x86_64_frames.h"

#include "unwind/x86_64.h"

namespace sonde::v8 {
namespace {

// How far below the frame pointer a function's frame has each of its parts.
constexpr uint64_t kContextSlot = 8;  // in a frame of V8's own, a number
constexpr uint64_t kClosureSlot = 16;
constexpr uint64_t kArgumentCountSlot = 24;
constexpr uint64_t kBytecodeSlot = 32;
constexpr uint64_t kBytecodeOffsetSlot = 40;  // in baseline code, an object
constexpr uint64_t kFeedbackSlot = 48;        // before Node.js 22, the one above

// What the interpreter keeps in registers.
constexpr unsigned kBytecodeOffsetRegister = 9;
constexpr unsigned kBytecodeRegister = 12;

bool is_generated(const CodeRegion* region) { return region && !region->cfi; }

bool is_frame_of_function(uint64_t fp, const StackMemory& stack) {
  const auto slot = [&](uint64_t below) { return stack.read(fp - below).value_or(0); };
  return is_object(slot(kContextSlot)) && is_object(slot(kClosureSlot)) &&
         slot(kArgumentCountSlot) <= UINT16_MAX;
}

RuntimeAddress unoptimized_frame(const Bytecode& bytecode, const Cursor& cursor,
                                 const StackMemory& stack) {
  const Registers& registers = cursor.registers;
  const uint64_t fp = registers.get(kRbp);
  const uint64_t saved = stack.read(fp - kBytecodeOffsetSlot).value_or(1);
  if (!is_number(saved)) return bytecode.function.frame_at({});
  // The frame has the offset of the latest call.
  const bool has_registers = registers.has(kBytecodeOffsetRegister) &&
                             stack.read(fp - kBytecodeSlot) == registers.get(kBytecodeRegister) &&
                             bytecode.offsets.contains(registers.get(kBytecodeOffsetRegister));
  const uint64_t offset = has_registers ? registers.get(kBytecodeOffsetRegister) : number_in(saved);
  return bytecode.function.frame_at(bytecode.offsets.contains(offset)
                                        ? bytecode.positions.at(offset - bytecode.offsets.begin)
                                        : SourcePosition(),
                                    true);
}

Step leave_frame(Cursor& cursor, const StackMemory& stack) {
  if (!cursor.registers.has(kRbp)) return Step::kFailed;
  const uint64_t fp = cursor.registers.get(kRbp);
  return return_through(fp + 8, stack.read(fp), cursor, stack);
}

// The bytes on top of the return address, if rbp may be the caller's at this instruction.
std::optional<uint64_t> bytes_without_frame(std::string_view instructions, size_t offset) {
  constexpr std::string_view kPrologue = "\x55\x48\x89\xe5";  // push rbp; mov rbp, rsp
  constexpr std::string_view kEpilogue = "\x48\x8b\xe5\x5d";  // mov rsp, rbp; pop rbp
  constexpr size_t kLongestEntryBytes = 128;
  constexpr size_t kLongestExitBytes = 32;  // it drops the arguments
  const size_t prologue = instructions.substr(0, kLongestEntryBytes).find(kPrologue);
  if (prologue != std::string_view::npos && offset <= prologue + 1) {
    return offset <= prologue ? 0 : 8;
  }
  const size_t epilogue = instructions.substr(0, offset).rfind(kEpilogue);
  return epilogue != std::string_view::npos && offset - epilogue <= kLongestExitBytes
             ? std::optional<uint64_t>(0)
             : std::nullopt;
}

}  // namespace

std::optional<Step> FrameWalker::step(Cursor& cursor, const StackMemory& stack, const CodeMap& map,
                                      RuntimeAddress& frame_address) {
  const Code* code = is_generated(cursor.region) ? code_.find(cursor.instruction().value) : nullptr;
  if (code && code->function) return step_optimized(*code, cursor, stack, map, frame_address);
  if (code) frame_address = stub_label_;
  const bool is_built_in = !code;

  const uint64_t fp = cursor.registers.has(kRbp) ? cursor.registers.get(kRbp) : 0;
  if (fp < cursor.registers.get(kRsp) + kArgumentCountSlot || !is_frame_of_function(fp, stack)) {
    return std::nullopt;
  }
  // A built-in that makes no frame, as most of the interpreter's, runs on that of its caller.
  const bool has_left_built_in = std::exchange(cursor.inlined_count, 0) != 0;
  const bool is_on_top = cursor.pc_is_exact && !has_left_built_in;
  if (is_on_top && return_to_optimized_code(cursor, stack, map)) return Step::kMoved;
  const uint64_t closure = stack.read(fp - kClosureSlot).value_or(0);
  const bool is_complete = fp >= cursor.registers.get(kRsp) + kBytecodeOffsetSlot;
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

// From code that has no frame, and may have saved some registers.
bool FrameWalker::return_to_optimized_code(Cursor& cursor, const StackMemory& stack,
                                           const CodeMap& map) {
  constexpr uint64_t kMostSavedBytes = 400;
  const uint64_t sp = cursor.registers.get(kRsp);
  const uint64_t fp = cursor.registers.get(kRbp);
  for (uint64_t slot = sp; slot < std::min(sp + kMostSavedBytes, fp); slot += 8) {
    const uint64_t word = stack.read(slot).value_or(0);
    const CodeRegion* region = map.find({word});
    if (!region || !may_follow_call(*region, {word})) continue;
    const Code* caller = is_generated(region) ? code_.guess(word - 1) : nullptr;
    if (!caller) continue;
    const size_t call = word - caller->range.begin;
    const CodeRegion with_code{{{caller->range.begin}, {caller->range.end}},
                               {},
                               nullptr,
                               as_bytes(caller->instructions).first(caller->function ? call : 0)};
    if (!caller->function) return false;
    if (!may_follow_call(with_code, {word})) continue;
    return return_through(slot, fp, cursor, stack) == Step::kMoved;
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

  const std::optional<uint64_t> pushed =
      cursor.pc_is_exact ? bytes_without_frame(code.instructions, offset) : std::nullopt;
  const uint64_t slot = cursor.registers.get(kRsp) + pushed.value_or(0);
  if (pushed && map.find({stack.read(slot).value_or(0)})) {
    return return_through(slot, cursor.registers.get(kRbp), cursor, stack);
  }
  return leave_frame(cursor, stack);
}

}  // namespace sonde::v8
