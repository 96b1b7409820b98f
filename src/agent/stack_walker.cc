#include "agent/stack_walker.h"

#include "agent/general_walk.h"
#include "agent/recorder_pool.h"

namespace sonde::agent {
namespace {

uint64_t callers_fp(const QuickRule& rule, uint64_t cfa, uint64_t fp) {
  if (rule.kind == QuickRule::Kind::kThroughFp) [[unlikely]] {
    return word_at(fp);
  }
  return rule.saved_fp_offset != 0 ? word_at(cfa + rule.saved_fp_offset) : fp;
}

}  // namespace

// 0 if there is no caller that we can read.
inline uint64_t StackWalker::callers_sp(const QuickRule& rule, uint64_t sp, uint64_t fp) {
  uint64_t cfa = sp + rule.cfa_offset;
  if (rule.kind != QuickRule::Kind::kFromSp) {
    if (rule.kind > QuickRule::Kind::kThroughFp || fp < sp) return 0;
    cfa = fp + rule.cfa_offset;
    if (rule.kind == QuickRule::Kind::kThroughFp) {
      if (cfa < sp || fp > UINT64_MAX - 8 || !stack_.reaches(std::max(cfa, fp) + 8)) return 0;
      cfa = word_at(cfa);
    }
    if (cfa <= sp) return 0;
  }
  return stack_.reaches(cfa) ? cfa : 0;
}

// Given that the frame at `index` is live, returns the innermost one that now has another caller,
// or 0 if none has. Each word is read only once the frames inside it have proved that a walk would.
inline size_t StackWalker::first_changed_frame(size_t index, uint64_t fp) {
  const Frame* const path = path_;
  for (; index > 0; --index) {
    const Frame& frame = path[index];
    const Frame& caller = path[index - 1];
    if (frame.rule.kind != QuickRule::Kind::kFromSp &&
        callers_sp(frame.rule, frame.sp, fp) != caller.sp) {
      break;
    }
    if (frame.rule.callers_pc(caller.sp) != caller.rule.return_address) break;
    fp = callers_fp(frame.rule, caller.sp, fp);
  }
  return index;
}

[[gnu::noinline]] const QuickRule& StackWalker::learn_rule(uint64_t return_address) {
  newest_rule_ = compile_quick_rule(return_address);
  rules_.add(newest_rule_);
  return newest_rule_;
}

inline uint32_t StackWalker::extend_path(size_t kept_count, uint32_t root, size_t fresh_count) {
  uint32_t stack = kept_count == 0 ? root : path_[kept_count - 1].stack;
  Frame* next = &path_[kept_count];
  const Frame* const innermost = fresh_;
  for (const Frame* fresh = innermost + fresh_count; fresh != innermost; ++next) {
    const Frame& frame = *--fresh;
    stack = numbers_.number_of(stack, frame.rule.return_address - 1);
    next->sp = frame.sp;
    next->rule = frame.rule;
    next->stack = stack;
  }
  depth_ = kept_count + fresh_count;
  return stack;
}

inline uint32_t StackWalker::walk(const Caller& caller) {
  auto [pc, sp, fp] = caller;
  stack_.start_at(sp - 8);
  size_t candidates = depth_;
  for (size_t count = 0; count < frame_room_;) {
    while (candidates != 0 && path_[candidates - 1].sp < sp) --candidates;
    if (candidates != 0 && path_[candidates - 1].sp == sp &&
        path_[candidates - 1].rule.return_address == pc) {
      const size_t changed = first_changed_frame(candidates - 1, fp);
      if (changed == 0 && candidates + count <= frame_room_) {
        return extend_path(candidates, kEmptyLaneStack, count);
      }
      candidates = changed;
    }

    const QuickRule* known = rules_.find({pc});
    const QuickRule& rule = known ? *known : learn_rule(pc);
    if (rule.kind == QuickRule::Kind::kNeedsGeneral) return walk_in_general(caller);
    if (rule.kind == QuickRule::Kind::kNoCaller) return extend_path(0, kTruncatedLaneStack, count);
    fresh_[count].sp = sp;
    fresh_[count++].rule = rule;
    sp = callers_sp(rule, sp, fp);
    if (sp == 0 || (pc = rule.callers_pc(sp)) == 0) {
      const bool is_whole =
          rule.kind == QuickRule::Kind::kRoot || (sp != 0 && rule.kind == QuickRule::Kind::kFromSp);
      return extend_path(0, is_whole ? kEmptyLaneStack : kTruncatedLaneStack, count);
    }
    fp = callers_fp(rule, sp, fp);
  }
  return walk_deeper(caller);
}

// For when the walk has filled `fresh_`.
[[gnu::noinline]] uint32_t StackWalker::walk_deeper(const Caller& caller) {
  if (make_room_for_more_frames()) return walk(caller);
  // Half, so that a recursion that goes deeper still is not walked anew at each level.
  return extend_path(0, kTruncatedLaneStack, frame_room_ / 2);
}

// It forgets the path if it succeeds.
bool StackWalker::make_room_for_more_frames() {
  if (frame_room_ == kMostFrames) return false;
  const size_t room = std::min(frame_room_ * 8, kMostFrames);
  auto* frames = take_array<Frame>(2 * room, Need::kTable);
  if (!frames) {
    report_shortage(Shortage::kStackDepth);
    return false;
  }
  give_back_frames();
  use_frames(frames, room);
  return true;
}

void StackWalker::give_back_frames() {
  if (frame_room_ != kUsualFrames) give_back_array(path_, 2 * frame_room_);
  use_frames(usual_frames_.data(), kUsualFrames);
}

uint32_t StackWalker::walk_and_note(const Caller& caller, size_t memo_index) {
  // Where one call has many stacks, noting each would be wasted.
  constexpr uint16_t kRepeatsWorthNoting = 3;
  const uint32_t stack = walk(caller);
  StackMemo::Entry& entry = memo_.entry(memo_index);
  if (entry.stack != stack || entry.sp != caller.sp || entry.witness_count != 0) {
    entry = {caller.pc, caller.sp, 0, stack, 0, 0};
  } else if (++entry.repeats == kRepeatsWorthNoting) {
    note_witnesses(caller, memo_index);
  }
  return stack;
}

uint32_t StackWalker::add_frames_called_by(Range<uint64_t> code, uint32_t stack,
                                           const Caller& caller) {
  auto [pc, sp, fp] = caller;
  stack_.start_at(sp - 8);
  size_t count = 0;
  for (; count < frame_room_ && !code.contains(pc); ++count) {
    const QuickRule* known = rules_.find({pc});
    const QuickRule& rule = fresh_[count].rule = known ? *known : learn_rule(pc);
    if ((sp = callers_sp(rule, sp, fp)) == 0) return stack;  // with callers missing, none is shown
    pc = rule.callers_pc(sp);
    fp = callers_fp(rule, sp, fp);
  }
  if (!code.contains(pc)) return stack;
  while (count-- > 0) stack = numbers_.number_of(stack, fresh_[count].rule.return_address - 1);
  return stack;
}

// Saves the words that the last walk read, so that the memo can check them in its place.
[[gnu::noinline]] void StackWalker::note_witnesses(const Caller& caller, size_t memo_index) {
  StackMemo::Entry& entry = memo_.entry(memo_index);
  StackMemo::Witness* witnesses = memo_.witnesses(memo_index);
  size_t count = 0;
  const auto note = [&](uint64_t address) { witnesses[count++] = {address, word_at(address)}; };
  uint64_t fp = caller.fp;
  uint64_t fp_address = 0;  // while it is still the caller's register
  for (size_t index = depth_; index > 1; --index) {
    const QuickRule& rule = path_[index - 1].rule;
    const uint64_t cfa = path_[index - 2].sp;
    if (count + 3 > StackMemo::kMostWitnesses) return;
    if (rule.kind != QuickRule::Kind::kFromSp) {
      fp_address != 0 ? note(fp_address) : void(entry.fp = fp);
    }
    if (rule.kind == QuickRule::Kind::kThroughFp) {
      note(fp + rule.cfa_offset);
      fp_address = fp;
    } else if (rule.saved_fp_offset != 0) {
      fp_address = cfa + rule.saved_fp_offset;
    }
    note(cfa + rule.return_slot.offset());
    fp = callers_fp(rule, cfa, fp);
  }
  entry.witness_count = count;
}

uint32_t StackWalker::walk_in_general(const Caller& caller) {
  std::span<uint64_t> instructions;
  GeneralWalk found;
  do {
    instructions = {reinterpret_cast<uint64_t*>(fresh_), frame_room_};
    found = walk_with_all_registers(caller.sp, stack_, instructions);
  } while (!found.is_whole && found.frame_count == frame_room_ && make_room_for_more_frames());
  uint32_t stack = found.is_whole ? kEmptyLaneStack : kTruncatedLaneStack;
  depth_ = 0;
  for (size_t i = found.frame_count; i-- > 0;) stack = numbers_.number_of(stack, instructions[i]);
  return stack;
}

}  // namespace sonde::agent
