#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "agent/sampler/sample_channel.h"
#include "os/shared_segment.h"

namespace sonde {

// It is valid only during the call that delivers it, and a program may have written anything there.
struct AgentRecord {
  RecordHeader header;
  std::string_view content;
};

// Our end of the channel to the sampling agents. They stop when it is destroyed, or when the thread
// that made it ends.
class SampleInbox {
 public:
  SampleInbox(int64_t timer_period_ns, std::optional<size_t> most_stack_bytes);
  SampleInbox(const SampleInbox&) = delete;
  SampleInbox& operator=(const SampleInbox&) = delete;
  ~SampleInbox() { close(); }

  const SharedSegment& segment() const { return segment_; }
  SampleChannel& channel() const { return *static_cast<SampleChannel*>(segment_.address()); }

  // Delivers the records that are older than the call, in time order.
  void drain(const std::function<void(AgentRecord&)>& deliver);
  // The earliest record of that kind that the process of `sender` has yet to have delivered.
  std::optional<AgentRecord> peek(RecordKind kind, const RecordHeader& sender) const;
  void close();

 private:
  struct FullSlot {
    std::atomic<int32_t>* state;
    AgentRecord record;
  };

  std::vector<FullSlot> full_slots() const;

  const uint32_t scale_;
  SharedSegment segment_;
};

}  // namespace sonde
