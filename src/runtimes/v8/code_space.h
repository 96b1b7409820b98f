#pragma once

#include <map>

#include "runtimes/v8/functions.h"

namespace sonde::v8 {

// Machine code that V8 has generated.
struct Code {
  struct InlinedCall {
    std::optional<Function> callee;
    SourcePosition position;  // of the call
  };

  Range<uint64_t> range;
  // These are set for optimized code. Any other says nothing of its function.
  std::optional<Function> function;
  uint64_t shared = 0;
  SourcePositions positions;
  std::vector<InlinedCall> inlined_calls;
  std::string instructions;

  std::array<uint64_t, 3> identity{};
  int64_t checked_ns = 0;
};

// Finds and remembers that code.
class CodeSpace {
 public:
  CodeSpace(const Layout& layout, const Heap& heap, Functions& functions, ReadClock& clock)
      : at_(layout), heap_(heap), functions_(functions), clock_(clock) {}

  // Null if it is not on V8's heap, as WebAssembly is not. Valid until the next call.
  const Code* find(uint64_t instruction_address);
  // The same for a word of the stack, which may point at anything.
  const Code* guess(uint64_t address);

 private:
  // A page has no object up to `address`.
  struct VainSearch {
    uint64_t address = 0;
    int64_t time_ns = 0;
  };

  bool was_searched_in_vain(uint64_t address) const;
  bool is_map_of_instructions(uint64_t word);
  uint64_t find_object(uint64_t address);
  std::array<uint64_t, 3> identity_of(uint64_t object) const;
  const Code* read_code(uint64_t address);
  void read_inlined_calls(uint64_t code_object, Code& code);

  const Layout& at_;
  const Heap& heap_;
  Functions& functions_;
  ReadClock& clock_;
  uint64_t map_of_instructions_ = 0;
  std::map<uint64_t, Code> code_;                // by their starts; they do not overlap
  HashMap<uint64_t, VainSearch> vain_searches_;  // by the page's number
};

}  // namespace sonde::v8
