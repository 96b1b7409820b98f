#pragma once

#include <span>

#include "unwind/architecture.h"
#include "unwind/rule_cache.h"

namespace sonde {

struct UnwoundFrame {
  RuntimeAddress address;              // for a caller, inside the call; or a runtime's stand-in
  const CodeRegion* region = nullptr;  // a walk leaves it null only for the innermost frame
  uint64_t sp = 0;
  // Together these identify one activation of a function. Each is 0 if unknown.
  uint64_t cfa = 0;
  RuntimeAddress function_start;
};

enum class WalkEnd : uint8_t {
  kRoot,
  kStackEnded,  // the copy of the stack was too short
  kOtherStack,  // a signal handler ran on a stack of its own, and we have only that
  kNoCaller,    // the unwind information is missing or wrong
  kTooManyFrames,
};

struct Walk {
  size_t frame_count = 0;
  WalkEnd end = WalkEnd::kRoot;
};

// Walks stacks by their call frame information, and by frame pointers where there is none.
class Unwinder {
 public:
  explicit Unwinder(Arch arch);

  // Fills `frames`, innermost first, without allocating. `stack` starts at the stack pointer.
  Walk walk(const Registers& registers, Bytes stack, const CodeMap& code,
            std::span<UnwoundFrame> frames);
  // The same from any frame. It leaves `cursor` at the next, if it ends for lack of room.
  Walk walk_on(Cursor& cursor, const StackMemory& memory, const CodeMap& code,
               std::span<UnwoundFrame> frames);
  // The state of the walk at one of the frames that `walk` found. It overwrites those before.
  Cursor cursor_at(size_t frame_index, const Registers& registers, Bytes stack, const CodeMap& code,
                   std::span<UnwoundFrame> frames);

  enum class Linkage : uint8_t { kFramePointer, kNone, kRoot };
  // Whether the kernel's chain of frame pointers has the caller of the function at this address.
  Linkage linkage_at(const CodeRegion& region, RuntimeAddress instruction);
  unsigned frame_pointer_number() const { return architecture_.fp_register; }

 private:
  Step step(Cursor& cursor, const StackMemory& memory, const CodeMap& code, UnwoundFrame& frame);
  Step leave_leaf(const Rule& rule, Cursor& cursor, const StackMemory& memory, const CodeMap& code,
                  UnwoundFrame& frame);
  std::optional<uint64_t> find_frame(const Rule& rule, RuntimeAddress function_start,
                                     const Cursor& cursor, const StackMemory& memory,
                                     const CodeMap& code);
  bool leads_to_root(Cursor cursor, RuntimeAddress function_start, const StackMemory& memory,
                     const CodeMap& code);

  const Architecture& architecture_;
  RuleCache rules_;
  int checking_steps_left_ = 0;  // not 0 while guesses at a frame are checked
};

}  // namespace sonde
