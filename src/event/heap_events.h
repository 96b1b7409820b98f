#pragma once

#include <cstdint>
#include <span>

namespace sonde {

// What the agent reports from inside a program. It writes to lanes. A lane belongs to one process,
// serves one of its threads at a time, and numbers the stacks that it has seen by itself.

inline constexpr uint32_t kEmptyLaneStack = 0;
inline constexpr uint32_t kTruncatedLaneStack = 1;
inline constexpr uint32_t kMostLaneStacks = 1 << 21;

// Set in what stands for the instruction of an interpreter's frame.
inline constexpr uint64_t kInterpretedBit = uint64_t{1} << 63;

struct HeapOperation {
  enum class Kind : uint8_t {
    kAllocate,
    kFree,
    // realloc and mremap take two steps, since another thread may be given the old address before
    // the call returns. The second has the address 0 if the call failed, and the size 0 too if it
    // freed the block.
    kLiftBlock,
    kMoveBlock,
    kLiftMapping,
    kMoveMapping,
    kCount,  // a copy of `size` bytes, or an event of that weight
    kMap,
    kReserve,  // anonymous memory that may not be touched yet
    kUnmap,
    kAllowAccess,
    kForbidAccess,
    kDefineStack,  // the stack numbered `size` is a frame at `address`, called from `stack`
    kBindTally,    // `address` names the access counts of the blocks of `stack`
    kMessage,      // for the source, which makes other events of it
  };

  Kind kind = Kind::kAllocate;
  uint16_t lane = 0;
  uint32_t stack = kEmptyLaneStack;
  int64_t time = 0;  // in ticks inside a lane, and in nanoseconds in an event
  uint64_t address = 0;
  uint64_t size = 0;
};

// In time order, from any processes. There are too many for each to be an event of its own.
struct HeapEvent {
  std::span<const HeapOperation> operations;  // at least one
};

// The event's thread writes to this lane from now on.
struct LaneEvent {
  uint16_t lane = 0;
};

// Comes before a stack of the event's process that has this frame.
struct InterpretedFrameEvent {
  uint64_t instruction = 0;
  std::string_view entry;  // as runtimes/frame_list.h has it
};

// The final access counts of one tally of the event's process.
struct TallyEvent {
  uint64_t tally = 0;
  int64_t read_bytes = 0;
  int64_t written_bytes = 0;
  std::span<const int64_t> histogram;
};

// The heap of the event's process is gone.
struct HeapEndEvent {
  bool by_exec = false;
};

}  // namespace sonde
