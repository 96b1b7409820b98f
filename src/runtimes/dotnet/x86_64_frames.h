#pragma once

#include <optional>
#include <string_view>

#include "unwind/architecture.h"

// The frames of .NET's methods. Small ones keep no frame pointer, but the compiler writes every
// prologue and epilogue in the same few ways.

namespace sonde::dotnet {

struct FrameShape {
  bool has_frame_pointer = false;  // then the rest does not matter
  uint32_t pushed_bytes = 0;       // on top of the return address
  bool has_saved_rbp = false;      // it is always pushed first
  // It has taken over the frame of its slower version in the middle of a loop. That frame begins
  // with the same saved rbp.
  bool replaces_running_code = false;

  bool operator==(const FrameShape&) const = default;
};

// Before the instruction at `offset` in a method's code.
FrameShape frame_shape_at(std::string_view code, size_t offset);
Step leave_frame(const FrameShape& shape, Cursor& cursor, const StackMemory& stack);

}  // namespace sonde::dotnet
