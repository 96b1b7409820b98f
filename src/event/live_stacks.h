#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace sonde {

// The outer part of a thread's stack, copied while the thread runs on.
struct StackCopy {
  uint64_t lowest_address = 0;
  std::vector<uint8_t> bytes;
  // On the clock of the events. They are far apart if the reader lost its CPU.
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

// What a live source offers for stacks that are deeper than a sample's own copy.
class LiveStacks {
 public:
  virtual ~LiveStacks() = default;
  // From a little below `sp`. Nothing if the thread is gone, or reading has taken too much time.
  virtual std::optional<StackCopy> read(int32_t pid, int32_t tid, uint64_t sp) = 0;
  // False once a read has been denied.
  virtual bool is_allowed() const = 0;
};

}  // namespace sonde
