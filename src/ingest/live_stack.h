#pragma once

#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "ingest/task_state.h"
#include "unwind/stack_memory.h"

namespace sonde {

// A copy of the outer part of a thread's stack, taken while the thread runs on.
class LiveStack {
 public:
  // Empty if it may not be read, or is gone.
  LiveStack(int32_t tid, Range<uint64_t> range);

  bool empty() const { return bytes_.empty(); }
  int64_t time_ns() const { return time_ns_; }
  StackMemory memory() const { return {lowest_address_, bytes_}; }

  // The frames that were last found in it, outermost first. Another walk can stop at any of them.
  std::vector<PlacedFrame> known_frames;

 private:
  uint64_t lowest_address_;
  std::vector<uint8_t> bytes_;
  int64_t time_ns_;
};

// The mapping that holds `sp`; empty if there is none.
Range<uint64_t> find_stack_mapping(int32_t pid, uint64_t sp);

}  // namespace sonde
