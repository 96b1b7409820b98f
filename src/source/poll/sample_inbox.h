#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "agent/sampler/sample_channel.h"
#include "event/event.h"
#include "os/shared_segment.h"

namespace sonde {

// Valid only during the call that delivers it. Untrusted: a program may write anything there.
struct AgentRecord {
  RecordHeader header;
  std::string_view content;
};

// The content of a record of the kind kSample, to which it refers.
struct AgentSample {
  explicit AgentSample(std::string_view content);
  // It refers to this, and has no weight yet.
  SampleEvent event() const {
    return {.user_registers = &registers, .user_stack = stack, .runtime_frames = runtime_frames};
  }

  SampleRecord fields;
  Registers registers;
  std::string_view runtime_frames;
  Bytes stack;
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
  // The earliest undelivered record of that kind from the process of `sender`.
  std::optional<AgentRecord> peek(RecordKind kind, const RecordHeader& sender) const;
  // Tells the agent of a process what it runs, whether or not it is there yet.
  void announce(int32_t pid, const python::Interpreter& interpreter);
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
