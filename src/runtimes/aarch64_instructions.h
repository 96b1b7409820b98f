#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sonde::aarch64 {

// What an instruction does to the stack, and to the flow of control.
struct Instruction {
  enum class Kind : uint8_t {
    kOther,
    kStoresRecord,
    kLoadsRecord,
    kSetsFpFromSp,
    kSetsSpFromRegister,
    kCall,
    kConditionalJump,
    kJump,
    kReturn,
  };

  Kind kind = Kind::kOther;
  int64_t sp_change = 0;
  int64_t record_offset = 0;  // from the stack pointer as it was before
  int64_t jump_distance = 0;  // of a conditional jump
};

// Past the end of `code` it is one that does nothing.
Instruction decode(std::string_view code, size_t offset);

// For a function that links its frames: whether the frame pointer is still or again the caller's
// at this offset in its code.
bool is_outside_linked_frame(std::string_view code, size_t offset);

}  // namespace sonde::aarch64
