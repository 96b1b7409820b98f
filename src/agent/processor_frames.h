#pragma once

#include <ucontext.h>

#include "agent/quick_rule.h"
#include "unwind/architecture.h"

// What the heap agent's walks need of the processor. Its folder has these in frames.cc.

namespace sonde::agent {

inline constexpr unsigned kHostSp = stack_pointer_number(kHostArch);
inline constexpr unsigned kHostFp = frame_pointer_number(kHostArch);

extern const Architecture& host_architecture;

// Calls `walk` with the registers of the moment, from a frame that lasts as long.
void call_with_cursor(void (*walk)(Cursor cursor, void* context), void* context);

// For a return address in code that has no call frame information.
QuickRule quick_rule_without_cfi(uint64_t return_address);
// Moves `cursor` to the caller of such code.
Step step_without_cfi(Cursor& cursor, const StackMemory& memory);

// Where the function of a context from makecontext returns to.
uint64_t first_return_address(const ucontext_t& context);

// The code around an address. It has none if that cannot be read.
inline CodeRegion code_around(uint64_t address, uint64_t bytes_before, uint64_t bytes_after) {
  const Range<RuntimeAddress> range{{address - bytes_before}, {address + bytes_after}};
  if (!is_readable(range.begin.value) || !is_readable(range.end.value - 1)) return {range};
  return {.range = range, .code = {pointer_to<const uint8_t>(range.begin.value), range.size()}};
}

}  // namespace sonde::agent
