#include "unwind/unwinder.h"

#include "unwind/runtime_unwinder.h"

namespace sonde {
namespace {

// The dynamic loader's entry code has no CFI, and is no longer than this.
constexpr uint64_t kEntryCodeBytes = 96;
// For all the guesses at one frame.
constexpr int kMostCheckingSteps = 20'000;
constexpr uint64_t kLargestLikelyFrameBytes = 1 << 20;

}  // namespace

Unwinder::Unwinder(Arch arch) : architecture_(architecture_of(arch)) {}

Walk Unwinder::walk(const Registers& registers, Bytes stack, const CodeMap& code,
                    std::span<UnwoundFrame> frames) {
  if (!registers.has(architecture_.pc_register)) return {0, WalkEnd::kNoCaller};
  Cursor cursor = cursor_at(0, registers, stack, code, frames);
  return walk_on(cursor, {registers.get(architecture_.sp_register), stack}, code, frames);
}

Cursor Unwinder::cursor_at(size_t frame_index, const Registers& registers, Bytes stack,
                           const CodeMap& code, std::span<UnwoundFrame> frames) {
  Cursor cursor{registers, {registers.get(architecture_.pc_register)}};
  cursor.region = code.find(cursor.pc);
  walk_on(cursor, {registers.get(architecture_.sp_register), stack}, code,
          frames.first(frame_index));
  return cursor;
}

Unwinder::Linkage Unwinder::linkage_at(const CodeRegion& region, RuntimeAddress instruction) {
  if (!region.cfi) return Linkage::kNone;
  const Rule& rule = rules_.rule_for(*region.cfi, region.to_elf(instruction)).rule;
  if (rule.has_cfi && rule.is_root) return Linkage::kRoot;
  const bool is_linked = rule.has_cfi && !rule.cfa_is_expression &&
                         rule.cfa_register == architecture_.fp_register && rule.cfa_operand == 16;
  return is_linked || region.cfi->has_frame_pointer_at(region.to_elf(instruction))
             ? Linkage::kFramePointer
             : Linkage::kNone;
}

Walk Unwinder::walk_on(Cursor& cursor, const StackMemory& memory, const CodeMap& code,
                       std::span<UnwoundFrame> frames) {
  const unsigned sp_register = architecture_.sp_register;
  for (size_t count = 1; count <= frames.size(); ++count) {
    const uint64_t sp = cursor.registers.get(sp_register);
    const bool was_interrupted = cursor.pc_is_exact;
    UnwoundFrame& frame = frames[count - 1];
    frame = {cursor.instruction(), cursor.region, sp};
    switch (step(cursor, memory, code, frame)) {
      case Step::kMoved: break;
      case Step::kAtRoot: return {count, WalkEnd::kRoot};
      case Step::kFailed: return {count, WalkEnd::kNoCaller};
      case Step::kStackEnded: {
        const bool changed_stack = count > 1 && was_interrupted && !memory.read(sp);
        return {count, changed_stack ? WalkEnd::kOtherStack : WalkEnd::kStackEnded};
      }
    }
    if (cursor.inlined_count != 0) continue;
    // Only an interrupted leaf may share its caller's stack pointer, and only the return from a
    // signal handler may lower it.
    const uint64_t callers_sp = cursor.registers.get(sp_register);
    const bool made_progress =
        callers_sp > sp || (was_interrupted && callers_sp == sp) || cursor.pc_is_exact;
    // A region of generated code may hold functions that have regions of their own.
    if (!cursor.region || !cursor.region->cfi ||
        !cursor.region->range.contains(cursor.instruction())) {
      cursor.region = code.find(cursor.instruction());
    }
    if (!made_progress || !cursor.region) return {count, WalkEnd::kNoCaller};
  }
  return {frames.size(), WalkEnd::kTooManyFrames};
}

Step Unwinder::step(Cursor& cursor, const StackMemory& memory, const CodeMap& code,
                    UnwoundFrame& frame) {
  if (cursor.region && cursor.region->cfi) {
    BinaryCfi& binary = *cursor.region->cfi;
    const ElfAddress address = cursor.region->to_elf(frame.address);
    const RuleCache::Found cached = rules_.rule_for(binary, address);
    const Rule& rule = cached.rule;
    if (rule.has_cfi) {
      frame.function_start = frame.address - cached.offset_in_function;
      // The kernel makes a handler return to the trampoline's first instruction, not after a call.
      if (rule.is_signal_frame) frame.address = cursor.pc;
      if (cursor.line_is_unknown) [[unlikely]] {
        cursor.line_is_unknown = false;
        frame.address = frame.function_start;
      }
      if (rule.is_root) return Step::kAtRoot;
      if (architecture_.frame_search->leave_leaf && !cursor.registers.has(rule.return_register) &&
          !rule.rule_of(rule.return_register)) {
        return leave_leaf(rule, cursor, memory, code, frame);
      }
      const unsigned fp_register = architecture_.fp_register;
      if (rule.cfa_register == fp_register && !cursor.registers.has(fp_register) &&
          checking_steps_left_ == 0) {
        // The search may evict `rule` from the cache.
        const Rule kept = rule;
        const auto found = find_frame(kept, frame.function_start, cursor, memory, code);
        checking_steps_left_ = 0;
        if (found) cursor.registers.set(fp_register, *found);
        return apply_rule(architecture_, kept, cursor, memory, frame.cfa);
      }
      return apply_rule(architecture_, rule, cursor, memory, frame.cfa);
    }
    const ElfAddress entry = binary.entry_point();
    if (entry.value != 0 && address - entry < kEntryCodeBytes) return Step::kAtRoot;
  }
  if (RuntimeUnwinder* runtime = code.runtime_unwinder()) {
    if (const auto step = runtime->step(cursor, memory, code, frame.address)) return *step;
  }
  const RuntimeAddress pc = cursor.pc;
  const Step step = architecture_.step_without_cfi(cursor, memory, code);
  const bool was_signal_frame = step == Step::kMoved && cursor.pc_is_exact;
  if (was_signal_frame) frame.address = pc;
  return step;
}

Step Unwinder::leave_leaf(const Rule& rule, Cursor& cursor, const StackMemory& memory,
                          const CodeMap& code, UnwoundFrame& frame) {
  if (!cursor.pc_is_exact || checking_steps_left_ != 0 ||
      apply_rule(architecture_, rule, cursor, memory, frame.cfa) == Step::kFailed) {
    return Step::kFailed;
  }
  const std::optional<FrameGuess::Evidence> evidence =
      architecture_.frame_search->leave_leaf(frame.function_start, cursor, memory, code);
  if (evidence != FrameGuess::Evidence::kLikely) return evidence ? Step::kMoved : Step::kFailed;
  Cursor trial = cursor;
  trial.region = code.find(trial.instruction());
  checking_steps_left_ = kMostCheckingSteps;
  const bool is_sound = leads_to_root(trial, {}, memory, code);
  checking_steps_left_ = 0;
  return is_sound ? Step::kMoved : Step::kFailed;
}

// Space from alloca still holds the frames of calls that have returned, so each guess is tried out.
// If one with weak evidence leads to the root, it may be the true frame, and so may a later one.
// What this cannot see through is an intact stale call to the same function, under a live call
// through a pointer.
std::optional<uint64_t> Unwinder::find_frame(const Rule& rule, RuntimeAddress function_start,
                                             const Cursor& cursor, const StackMemory& memory,
                                             const CodeMap& code) {
  checking_steps_left_ = kMostCheckingSteps;
  uint64_t lowest = 0;
  while (const std::optional<FrameGuess> guess = architecture_.frame_search->guess(
             rule, function_start, cursor, memory, code, lowest)) {
    if (guess->evidence == FrameGuess::Evidence::kCertain) return guess->frame_pointer;
    Cursor trial = cursor;
    trial.registers.set(architecture_.fp_register, guess->frame_pointer);
    if (leads_to_root(trial, function_start, memory, code)) {
      if (guess->evidence == FrameGuess::Evidence::kWeak) break;
      return guess->frame_pointer;
    }
    if (checking_steps_left_ == 0) break;
    lowest = guess->frame_pointer + 1;
  }
  return std::nullopt;
}

// True also if the copy of the stack or the unwind information ends before anything looks wrong.
bool Unwinder::leads_to_root(Cursor cursor, RuntimeAddress function_start,
                             const StackMemory& memory, const CodeMap& code) {
  const FrameSearch& search = *architecture_.frame_search;
  for (bool follows_call = true; --checking_steps_left_ > 0;) {
    const uint64_t sp = cursor.registers.get(architecture_.sp_register);
    UnwoundFrame frame{cursor.instruction(), cursor.region};
    const Step result = step(cursor, memory, code, frame);
    const bool has_cfi = frame.function_start.value != 0;
    if (result == Step::kAtRoot) return cursor.pc.value != 0;
    // Only the kernel's return to a signal trampoline follows no call.
    if (!follows_call && !(result == Step::kMoved && cursor.pc_is_exact)) return false;
    if (result != Step::kMoved) return !has_cfi || frame.cfa - sp < kLargestLikelyFrameBytes;
    if (cursor.inlined_count != 0) continue;
    cursor.region = code.find(cursor.instruction());
    if (!cursor.region) return false;
    if (cursor.pc_is_exact) return true;
    if (cursor.registers.get(architecture_.sp_register) <= sp) return false;
    // A chain of stale frames runs into the return address of the live one.
    if (has_cfi && frame.function_start != function_start &&
        search.direct_callee(*cursor.region, cursor.pc) == function_start) {
      return false;
    }
    follows_call = search.may_follow_call(*cursor.region, cursor.pc);
  }
  return false;
}

}  // namespace sonde
