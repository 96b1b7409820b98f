#pragma once

#include "base/arch.h"
#include "unwind/code_map.h"
#include "unwind/rule.h"
#include "unwind/stack_memory.h"

namespace sonde {

// The state of a walk, at one frame.
struct Cursor {
  Registers registers;
  RuntimeAddress pc;
  // True where the thread was interrupted. Otherwise `pc` is a return address.
  bool pc_is_exact = true;
  // True after a step by the frame pointer alone, where that need not point to the frame's top.
  bool sp_is_lower_bound = false;
  // True if `pc` is one of several calls in its function that may have led here.
  bool line_is_unknown = false;
  // How many calls that a runtime has inlined at `pc` the walk has already left.
  uint16_t inlined_count = 0;
  const CodeRegion* region = nullptr;

  // A return address may already belong to the next line, or to the next function.
  RuntimeAddress instruction() const { return pc_is_exact ? pc : pc - 1; }
};

enum class Step : uint8_t { kMoved, kAtRoot, kStackEnded, kFailed };

// A place on the stack that may hold the frame of a function.
struct FrameGuess {
  enum class Evidence : uint8_t {
    kCertain,  // the frame has a fixed size, and this is its place
    kLikely,   // the call is to this very function, or may be and is where the prologue suggests
    kWeak,     // it is a return address, and no more
  };

  uint64_t frame_pointer = 0;
  Evidence evidence = Evidence::kWeak;
};

// What the walk needs to know about frames when the frame pointer is not known.
struct FrameSearch {
  // The first guess at `lowest` or above.
  std::optional<FrameGuess> (*guess)(const Rule& rule, RuntimeAddress function_start,
                                     const Cursor& cursor, const StackMemory& memory,
                                     const CodeMap& code, uint64_t lowest);
  bool (*may_follow_call)(const CodeRegion& region, RuntimeAddress address);
  std::optional<RuntimeAddress> (*direct_callee)(const CodeRegion& region, RuntimeAddress address);
  // Moves `cursor` from a leaf whose return address is in a register that we lack. Its stack
  // pointer is the caller's already. Null where calls put the return address on the stack.
  std::optional<FrameGuess::Evidence> (*leave_leaf)(RuntimeAddress leaf_start, Cursor& cursor,
                                                    const StackMemory& memory,
                                                    const CodeMap& code) = nullptr;
};

// What the walk needs to know about a processor.
struct Architecture {
  unsigned pc_register;
  unsigned sp_register;
  unsigned fp_register;
  // The bits of a return address that are not a signature or a tag.
  uint64_t code_address_mask;
  // Moves `cursor` to the caller of code that has no CFI, leaving `cursor.region` as it is.
  Step (*step_without_cfi)(Cursor& cursor, const StackMemory& memory, const CodeMap& code);
  const FrameSearch* frame_search;
};

// Moves `cursor` to its caller, leaving `cursor.region` as it is. Sets `cfa` once that is known.
Step apply_rule(const Architecture& architecture, const Rule& rule, Cursor& cursor,
                const StackMemory& memory, uint64_t& cfa);

extern const Architecture kX86_64Architecture;
extern const Architecture kAarch64Architecture;

inline const Architecture& architecture_of(Arch arch) {
  return arch == Arch::kAarch64 ? kAarch64Architecture : kX86_64Architecture;
}

}  // namespace sonde
