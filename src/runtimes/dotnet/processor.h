#pragma once

#include <functional>
#include <string_view>

#include "base/address.h"
#include "runtimes/callers.h"

namespace sonde::dotnet {

// How to find a method's caller at some instruction.
struct MethodFrame {
  enum class Link : uint8_t {
    kNone,  // `shape` tells
    kFramePointer,
    // It has taken over the frame of its slower version in the middle of a loop. That frame begins
    // with the same saved frame pointer.
    kReplacedFrame,
  };

  Link link = Link::kNone;
  FrameShape shape;

  bool operator==(const MethodFrame&) const = default;
};

// What .NET does in its own way on each processor.
struct Processor {
  using ReadWord = std::function<uint32_t(uint32_t offset)>;

  // Before the instruction at `offset` in a method's code.
  MethodFrame (*frame_at)(std::string_view code, size_t offset);
  // A table for unwinding has an entry for a method's body, and one for each exception handler.
  size_t entry_bytes;
  // The code of an entry. That and `read_word` count from the same base.
  Range<uint32_t> (*range_of_entry)(std::string_view entry, const ReadWord& read_word);
};

extern const Processor kX86_64Processor;
extern const Processor kAarch64Processor;
inline const Processor& kProcessor =
    kHostArch == Arch::kAarch64 ? kAarch64Processor : kX86_64Processor;

}  // namespace sonde::dotnet
