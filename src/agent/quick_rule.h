#pragma once

#include <cstdint>

#include "agent/readable_stack.h"
#include "base/arch.h"

namespace sonde::agent {

// How to get from a call to the call before it, for the frames that compilers make. Two registers
// are enough for those.
struct QuickRule {
  // Wide enough to leave no padding, which would make each copy stall on overlapping moves.
  enum class Kind : uint16_t {
    kFromSp,     // CFA = sp + cfa_offset
    kFromFp,     // CFA = fp + cfa_offset
    kThroughFp,  // CFA = *(fp + cfa_offset), and the caller's fp is *fp: gcc realigned the stack
    kRoot,
    kNoCaller,      // and the address itself follows no call
    kNeedsGeneral,  // such as a signal frame
  };

  uint64_t return_address = 0;
  int32_t cfa_offset = 0;
  SavedOffset saved_fp_offset = 0;  // from the CFA; 0 if the register still has the caller's value
  Kind kind = Kind::kFromSp;
  [[no_unique_address]] ReturnSlot return_slot;

  uint64_t callers_pc(uint64_t cfa) const {
    return word_at(cfa + return_slot.offset()) & code_address_mask(kHostArch);
  }
  uint64_t hash() const { return return_address; }
  bool has_key_of(const QuickRule& other) const { return return_address == other.return_address; }
};

QuickRule compile_quick_rule(uint64_t return_address);

}  // namespace sonde::agent
