#pragma once

#include <array>

#include "agent/hook.h"
#include "agent/readable_stack.h"

namespace sonde::agent {

// Knows again the stacks of calls that come over and over. A walk depends on nothing but where it
// starts and the words that it reads. So if those are as they were, so is the stack.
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
    return (caller.pc + (caller.sp << 16)) * 0x9e3779b97f4a7c15 >> (64 - kIndexBits);
  }
  Entry& entry(size_t index) { return entries_[index]; }
  Witness* witnesses(size_t index) { return witnesses_[index].data(); }
  void clear() { entries_ = {}; }

 private:
  static constexpr unsigned kIndexBits = 8;

  std::array<Entry, 1 << kIndexBits> entries_{};
  std::array<std::array<Witness, kMostWitnesses>, 1 << kIndexBits> witnesses_;
};

}  // namespace sonde::agent
