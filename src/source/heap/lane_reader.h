#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "agent/channel.h"
#include "base/diagnostics.h"
#include "event/event.h"
#include "os/shared_segment.h"
#include "source/heap/lane_banks.h"
#include "source/heap/tick_clock.h"

namespace sonde {

inline constexpr const char* kAllowanceVariable = "SONDE_HEAP_ALLOWANCE_MB";

// What the agent may map in a process that has a memory limit. Throws if the variable is invalid.
uint64_t agent_allowance_bytes();

struct LaneMessage {
  Message kind = Message::kImage;
  uint16_t lane = 0;
  uint32_t image = 0;
  int64_t time_ns = 0;
  uint64_t number = 0;
  std::string_view content;
};

// Our end of the channel. It merges the lanes by time. An operation is stamped before it is
// published, so one can come late; but nothing that depends on it can be stamped until it has come.
class LaneReader {
 public:
  // Operations go to `sink`, in order with the messages.
  LaneReader(const HeapRequest& request, EventSink& sink, Diagnostics& diagnostics,
             std::function<void(const LaneMessage&)> on_message);
  ~LaneReader();

  int segment_id() const { return segment_.id(); }
  // Lets the processes of that user in, instead of ours.
  void permit(uint32_t uid) const;
  uint32_t images_short_of(Shortage shortage) const {
    return channel_.images_short_of[static_cast<size_t>(shortage)];
  }

  // Returns early if a lane fills up.
  void sleep(int64_t timeout_ns);
  // Reads all that is stamped before now. Returns whether there was anything.
  bool read();
  // Of the last record that was read from the lane.
  int64_t latest_time_ns(uint16_t lane) const { return latest_times_ns_[lane]; }
  // For an image that can no longer write.
  void free_lanes_of(uint32_t image);
  // Tells the agents that are left to stop.
  void close();

 private:
  struct Cursor {
    int64_t ticks;  // of its next record
    uint16_t lane;
    uint64_t position;
    uint64_t end;
  };

  // Returns whether the lane has more.
  bool read_until(Cursor& cursor, int64_t last_ticks);
  void read_message(Cursor& cursor, const HeapOperation& header);
  void flush();
  void give_room(uint16_t lane, uint64_t position);

  EventSink& sink_;
  Diagnostics& diagnostics_;
  std::function<void(const LaneMessage&)> on_message_;
  SharedSegment segment_;
  Channel& channel_;
  LaneBanks banks_{channel_};
  TickClock clock_;
  int64_t now_ticks_ = 0;
  std::vector<Cursor> cursors_;
  std::array<HeapOperation, 256> batch_;
  size_t batch_size_ = 0;
  int64_t time_ns_ = 0;
  std::array<int64_t, kLaneCount> latest_times_ns_{};
};

}  // namespace sonde
