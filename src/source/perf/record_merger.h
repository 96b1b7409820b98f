#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "base/diagnostics.h"
#include "event/sorter.h"
#include "source/perf/record_decoder.h"

namespace sonde {

// Puts records in time order and decodes them. They stay where they were read to, in buffers that
// this keeps alive for as long as it needs them.
class RecordMerger {
 public:
  using Deliver = std::function<void(Event&, const RecordStamp&)>;

  RecordMerger(const RecordLayouts& layouts, Arch arch, size_t ring_count, Diagnostics& diagnostics,
               Deliver deliver);

  // The records pushed from now on lie in `buffer`.
  void start_buffer(std::shared_ptr<const void> buffer);
  size_t held_buffer_count() const { return buffers_.size(); }
  void push(Bytes record);
  int64_t last_pushed_ns() const { return last_pushed_ns_; }
  void finish_read(size_t ring) { sorter_.finish_read(ring); }

  // Delivers what nothing can precede any more, but nothing later than `limit_ns`.
  void release(int64_t limit_ns = INT64_MAX);
  // Delivers enough to let go of the oldest buffer, safe or not.
  void release_oldest_buffer() { release_until(buffers_.front().latest_ns); }
  // `lost_total` is what the events say that they lost in all. Newer kernels count in it the ticks
  // that a late timer skipped. Unless a ring was full at its last read, all that was not reported
  // is that.
  void finish(uint64_t lost_total = 0, bool a_ring_ended_full = true);

 private:
  struct HeldBuffer {
    std::shared_ptr<const void> memory;
    int64_t latest_ns = 0;
  };

  void release_until(int64_t limit_ns);
  void decode_and_deliver(const uint8_t* record);
  void deliver(Event& event, const RecordStamp& stamp);

  const RecordLayouts& layouts_;
  Diagnostics& diagnostics_;
  Deliver deliver_;
  RecordDecoder decoder_;
  Event event_;  // reused, since clearing one takes as long as decoding it
  Sorter<const uint8_t*> sorter_;
  std::deque<HeldBuffer> buffers_;
  int64_t last_pushed_ns_ = 0;
  int64_t last_delivered_ns_ = 0;
};

}  // namespace sonde
