#pragma once

#include "agent/quick_rule.h"
#include "agent/readable_stack.h"
#include "agent/stack_numbers.h"
#include "base/hash_multiplier.h"

namespace sonde::agent {

// Recognises the stacks of calls that come over and over. A walk depends only on where it starts
// and on the words that it reads, its witnesses. So if those are as they were, so is the stack.
class StackMemo {
 public:
  static constexpr size_t kMostWitnesses = 62;

  struct Witness {
    uint64_t address;
    uint64_t value;
  };

  struct Entry {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;  // 0 if the walk did not use the caller's
    uint32_t stack;
    uint16_t repeats;
    uint16_t witness_count;  // 0 until they are noted

    // A word is read only once those before it have shown that a walk would read it.
    bool still_holds(const Caller& caller, const Witness* witnesses) const {
      if (pc != caller.pc || sp != caller.sp || witness_count == 0 ||
          (fp != 0 && fp != caller.fp)) {
        return false;
      }
      for (const Witness& witness : std::span(witnesses, witness_count)) {
        if (word_at(witness.address) != witness.value) return false;
      }
      return true;
    }
  };

  static size_t index_for(const Caller& caller) {
    return (caller.pc + (caller.sp << 16)) * kGoldenRatio >> (64 - kIndexBits);
  }
  Entry& entry(size_t index) { return entries_[index]; }
  Witness* witnesses(size_t index) { return witnesses_[index].data(); }
  void clear() { entries_ = {}; }

 private:
  static constexpr unsigned kIndexBits = 8;

  std::array<Entry, 1 << kIndexBits> entries_{};
  std::array<std::array<Witness, kMostWitnesses>, 1 << kIndexBits> witnesses_;
};

// Finds the stack of a hook's caller. Most of it is usually that of the call before, so the walk
// stops where it meets that path. Meeting it proves nothing, since one function is reached at one
// depth in many ways. But to check the outer part takes only loads that do not depend on each
// other, a fraction of the time of walking it.
class StackWalker {
 public:
  static constexpr size_t kMostFrames = 8192;

  explicit StackWalker(StackNumbers& numbers) : numbers_(numbers) {
    use_frames(usual_frames_.data(), kUsualFrames);
  }

  uint32_t stack_of(const Caller& caller) {
    const size_t index = StackMemo::index_for(caller);
    const StackMemo::Entry& known = memo_.entry(index);
    return known.still_holds(caller, memo_.witnesses(index)) ? known.stack
                                                             : walk_and_note(caller, index);
  }
  // Adds to `stack` the caller's frames that lie inside the innermost one in `code`.
  uint32_t add_frames_called_by(Range<uint64_t> code, uint32_t stack, const Caller& caller);

  void forget_stacks() {
    depth_ = 0;
    memo_.clear();
  }
  void forget_rules() { rules_.clear(); }
  void forget_thread() { stack_.forget(); }
  // Of stacks that were deeper than usual.
  void give_back_frames();

 private:
  static constexpr size_t kUsualFrames = 256;

  struct Frame {
    uint64_t sp;
    QuickRule rule;
    uint32_t stack;
  };

  uint32_t walk_and_note(const Caller& caller, size_t memo_index);
  void note_witnesses(const Caller& caller, size_t memo_index);
  uint32_t walk(const Caller& caller);
  uint64_t callers_sp(const QuickRule& rule, uint64_t sp, uint64_t fp);
  size_t first_changed_frame(size_t index, uint64_t fp);
  const QuickRule& learn_rule(uint64_t return_address);
  uint32_t extend_path(size_t kept_count, uint32_t root, size_t fresh_count);
  uint32_t walk_in_general(const Caller& caller);
  uint32_t walk_deeper(const Caller& caller);
  bool make_room_for_more_frames();
  // `frames` has twice the room. The path is forgotten.
  void use_frames(Frame* frames, size_t room) {
    depth_ = 0;
    frame_room_ = room;
    path_ = frames;
    fresh_ = frames + room;
  }

  StackNumbers& numbers_;
  GrowingTable<QuickRule> rules_;
  QuickRule newest_rule_;
  ReadableStack stack_;
  size_t depth_ = 0;
  size_t frame_room_ = 0;   // in each of these two
  Frame* path_ = nullptr;   // outermost first
  Frame* fresh_ = nullptr;  // innermost first
  StackMemo memo_;
  // A union, so that its pages stay untouched until a stack is that deep.
  union {
    std::array<Frame, 2 * kUsualFrames> usual_frames_;
  };
};

}  // namespace sonde::agent
