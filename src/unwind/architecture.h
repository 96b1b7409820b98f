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
  const FrameSearch* frame_search = nullptr;  // may be null
};

// Moves `cursor` to its caller, leaving `cursor.region` as it is. Sets `cfa` once that is known.
Step apply_rule(const Architecture& architecture, const Rule& rule, Cursor& cursor,
                const StackMemory& memory, uint64_t& cfa);

extern const Architecture kX86_64Architecture;
extern const Architecture kAarch64Architecture;

}  // namespace sonde
