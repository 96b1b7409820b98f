#pragma once

#include <string_view>

#include "runtimes/callers.h"

namespace sonde::v8 {

// What V8 does in its own way on each processor.
struct Processor {
  // These are the interpreter's.
  unsigned bytecode_offset_register;
  unsigned bytecode_register;
  // Nothing where the frame pointer is the function's own.
  std::optional<FrameShape> (*unlinked_shape)(std::string_view instructions, size_t offset);
  // The shapes that code which links no frame may have, by their index. Nothing after the last.
  std::optional<FrameShape> (*guess_unlinked_shape)(size_t index, const Cursor& cursor,
                                                    const StackMemory& stack);
};

extern const Processor kX86_64Processor;
extern const Processor kAarch64Processor;
inline const Processor& kProcessor =
    kHostArch == Arch::kAarch64 ? kAarch64Processor : kX86_64Processor;

}  // namespace sonde::v8
