#include "agent/stack_walker.h"

#include "agent/general_walk.h"

namespace sonde::agent {
namespace {

uint64_t callers_fp(const QuickRule& rule, uint64_t cfa, uint64_t fp) {
  if (rule.kind == QuickRule::Kind::kThroughFp) [[unlikely]] {
    return word_at(fp);
  }
  // Without a branch, which could not be predicted. An offset of 0 reads the return address.
  const uint64_t saved = word_at(cfa + std::min<int64_t>(rule.saved_fp_offset, -8));
  asm("" : : "r"(saved));
  return rule.saved_fp_offset != 0 ? saved : fp;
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
  for (; index > 0; --index) {
    const Frame& frame = path_[index];
    const Frame& caller = path_[index - 1];
    if (frame.rule.kind != QuickRule::Kind::kFromSp &&
        callers_sp(frame.rule, frame.sp, fp) != caller.sp) {
      break;
    }
    if (word_at(caller.sp - 8) != caller.rule.return_address) break;
    fp = callers_fp(frame.rule, caller.sp, fp);
  }
  return index;
}

QuickRule StackWalker::learn_rule(uint64_t return_address) {
  const QuickRule rule = compile_quick_rule(return_address);
  rules_.add(rule);
  return rule;
}

inline uint32_t StackWalker::extend_path(size_t kept_count, uint32_t root, size_t fresh_count) {
  uint32_t stack = kept_count == 0 ? root : path_[kept_count - 1].stack;
  Frame* next = &path_[kept_count];
  for (size_t i = fresh_count; i-- > 0; ++next) {
    const Frame& frame = fresh_[i];
    stack = numbers_.number_of(stack, frame.rule.return_address - 1);
    *next = {frame.sp, frame.rule, stack};
  }
  depth_ = kept_count + fresh_count;
  return stack;
}

uint32_t StackWalker::stack_of(const Caller& caller) {
  auto [pc, sp, fp] = caller;
  stack_.start_at(sp - 8);
  size_t candidates = depth_;
  for (size_t count = 0; count < kMostFrames;) {
    while (candidates != 0 && path_[candidates - 1].sp < sp) --candidates;
    if (candidates != 0 && path_[candidates - 1].sp == sp &&
        path_[candidates - 1].rule.return_address == pc) {
      const size_t changed = first_changed_frame(candidates - 1, fp);
      if (changed == 0 && candidates + count <= kMostFrames) {
        return extend_path(candidates, kEmptyLaneStack, count);
      }
      candidates = changed;
    }

    const QuickRule* known = rules_.find({pc});
    const QuickRule rule = known ? *known : learn_rule(pc);
    if (rule.kind == QuickRule::Kind::kNeedsGeneral) return walk_in_general(caller);
    if (rule.kind == QuickRule::Kind::kNoCaller) return extend_path(0, kTruncatedLaneStack, count);
    fresh_[count].sp = sp;
    fresh_[count++].rule = rule;
    sp = callers_sp(rule, sp, fp);
    if (sp == 0 || (pc = word_at(sp - 8)) == 0) {
      const bool is_whole =
          rule.kind == QuickRule::Kind::kRoot || (sp != 0 && rule.kind == QuickRule::Kind::kFromSp);
      return extend_path(0, is_whole ? kEmptyLaneStack : kTruncatedLaneStack, count);
    }
    fp = callers_fp(rule, sp, fp);
  }
  // Half, so that a recursion that goes deeper still is not walked anew at each level.
  return extend_path(0, kTruncatedLaneStack, kMostFrames / 2);
}

uint32_t StackWalker::walk_in_general(const Caller& caller) {
  const GeneralWalk walk = walk_with_all_registers(caller.sp, stack_, instructions_);
  uint32_t stack = walk.is_whole ? kEmptyLaneStack : kTruncatedLaneStack;
  for (size_t i = walk.frame_count; i-- > 0;) stack = numbers_.number_of(stack, instructions_[i]);
  return stack;
}

}  // namespace sonde::agent
