#pragma once

#include "runtimes/callers.h"
#include "runtimes/jvm/code_cache.h"

namespace sonde::jvm {

// How far below the frame pointer an interpreted frame has the parts that lie alike everywhere.
inline constexpr uint64_t kCallersSpSlot = 8;
inline constexpr uint64_t kLastSpSlot = 16;  // 0 unless it is calling a method
inline constexpr uint64_t kMethodSlot = 24;

// What HotSpot does in its own way on each processor.
struct Processor {
  // These are the interpreter's.
  unsigned method_register;
  unsigned bytecode_register;
  uint64_t bytecode_slot;
  // While the stack pointer is closer to the frame pointer, the frame is being made or left.
  uint64_t least_frame_bytes;

  // For a thread that enters or leaves an interpreted method, and whose frame pointer is that of a
  // frame with this last stack pointer: whether no compiled method lies between the two.
  bool (*is_called_directly)(const Cursor& cursor, uint64_t last_sp, const CodeCache& code);
  // The caller of such a thread, if it has a part of its own frame.
  Caller (*caller_of_partial_frame)(const Cursor& cursor, const StackMemory& stack,
                                    int java_version);
  // The possible ones, likeliest first, if it has none or is in an adapter to compiled code.
  std::vector<Caller> (*callers_between_frames)(const Cursor& cursor, const StackMemory& stack,
                                                int java_version);

  size_t site_bytes;  // how much code `unusual_shape` needs from a site on
  // Nothing unless the code shows that the frame differs from the blob's whole one at `pc`.
  std::optional<FrameShape> (*unusual_shape)(const CodeBlob& blob, const Site& site, uint64_t pc);
  // If `code` starts with a poll for a safepoint that ends a loop, how far back the loop begins.
  uint64_t (*bytes_of_loop_before)(std::string_view code);
};

inline constexpr size_t kLoopEndBytes = 32;

extern const Processor kX86_64Processor;
extern const Processor kAarch64Processor;
inline const Processor& kProcessor =
    kHostArch == Arch::kAarch64 ? kAarch64Processor : kX86_64Processor;

}  // namespace sonde::jvm
