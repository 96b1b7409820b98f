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

// What the walk needs to know about a processor.
struct Architecture {
  unsigned pc_register;
  unsigned sp_register;
  unsigned fp_register;
  // The bits of a return address that are not a signature or a tag.
  uint64_t code_address_mask;
  // Moves `cursor` to the caller of code that has no CFI, leaving `cursor.region` as it is.
  Step (*step_without_cfi)(Cursor& cursor, const StackMemory& memory, const CodeMap& code);
  // The frame pointer of a function that has one, when the register is not known. May be null.
  std::optional<uint64_t> (*find_frame)(const Rule& rule, RuntimeAddress function_start,
                                        const Cursor& cursor, const StackMemory& memory,
                                        const CodeMap& code) = nullptr;
};

extern const Architecture kX86_64Architecture;
extern const Architecture kAarch64Architecture;

}  // namespace sonde
