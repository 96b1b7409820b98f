#pragma once

#include <array>
#include <atomic>

#include "agent/segment_handle.h"

namespace sonde::agent {

// The segment that holds an image's tallies, of which only the used part is mapped. When that is
// full, a view of twice the length is mapped. The older views stay, since other threads are
// counting through them, and all show the same memory.
class TallyMemory {
 public:
  // Returns its id, or -1. A forked child lets go of its parent's by this.
  long create_segment();
  uint64_t segment_bytes() const { return segment_bytes_; }

  // Reaches every index that the caller has read before the call.
  uint64_t* words() const {
    std::atomic_thread_fence(std::memory_order_acquire);
    return longest_view_.load(std::memory_order_acquire);
  }
  // In whole cache lines, so that threads share none. Returns the first index; 0 without room.
  uint32_t take_words(uint64_t count);

 private:
  static constexpr uint64_t kFirstViewBytes = 64 << 10;
  static constexpr size_t kViewCount = 17;

  bool map_view_reaching(uint64_t end_bytes);

  std::atomic<uint64_t*> longest_view_ = nullptr;
  SegmentHandle segment_;
  uint64_t segment_bytes_ = 0;
  std::array<std::atomic<uint64_t*>, kViewCount> views_{};  // each twice as long as the one before
};

}  // namespace sonde::agent
