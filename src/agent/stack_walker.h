#pragma once

#include "agent/quick_rule.h"
#include "agent/readable_stack.h"
#include "agent/stack_numbers.h"

namespace sonde::agent {

// Finds the stack of a hook's caller. Most of it is usually that of the call before, so the walk
// stops where it meets that path. Meeting it proves nothing, since one function is reached at one
// depth in many ways. But to check the outer part takes only loads that do not depend on each
// other, a fraction of the time of walking it.
class StackWalker {
 public:
  static constexpr size_t kMostFrames = 8192;

  explicit StackWalker(StackNumbers& numbers) : numbers_(numbers) {}

  uint32_t stack_of(const Caller& caller);
  void forget_path() { depth_ = 0; }
  void forget_rules() { rules_.clear(); }
  void forget_thread() { stack_.forget(); }

 private:
  struct Frame {
    uint64_t sp;
    QuickRule rule;
    uint32_t stack;
  };

  uint64_t callers_sp(const QuickRule& rule, uint64_t sp, uint64_t fp);
  size_t first_changed_frame(size_t index, uint64_t fp);
  QuickRule learn_rule(uint64_t return_address);
  uint32_t extend_path(size_t kept_count, uint32_t root, size_t fresh_count);
  uint32_t walk_in_general(const Caller& caller);

  StackNumbers& numbers_;
  GrowingTable<QuickRule> rules_;
  ReadableStack stack_;
  size_t depth_ = 0;
  // Unions, so that their pages stay untouched until a stack is that deep.
  union {
    std::array<Frame, kMostFrames> path_;  // outermost first
  };
  union {
    std::array<Frame, kMostFrames> fresh_;  // innermost first
    std::array<uint64_t, kMostFrames> instructions_;
  };
};

}  // namespace sonde::agent
