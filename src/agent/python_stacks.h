#pragma once

#include <array>

#include "agent/stack_numbers.h"

namespace sonde::agent {

// If the program is a CPython that we can read, stands in front of its pool of small objects, and
// sets `process.has_python`. Call it before the interpreter starts.
void hook_python();
void unhook_python();

// Finds the Python frames of the thread that allocates.
class PythonStacks {
 public:
  // 0 if it has none.
  uint32_t stack_of(StackNumbers& numbers);
  void forget() { depth_ = 0; }

 private:
  static constexpr size_t kMostFrames = 1024;  // CPython's own limit, unless the program raises it

  struct Frame {
    uint64_t code;
    int64_t offset;
    uint64_t instruction;
  };
  struct Numbered {
    uint64_t instruction;
    uint32_t stack;
  };

  size_t depth_ = 0;
  uint32_t root_ = 0;
  // Unions, so that their pages stay untouched in other programs.
  union {
    std::array<Frame, kMostFrames> fresh_;  // innermost first
  };
  union {
    std::array<Numbered, kMostFrames> path_;  // of the last call, outermost first
  };
};

}  // namespace sonde::agent
