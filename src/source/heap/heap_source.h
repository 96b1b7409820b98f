#pragma once

#include <map>
#include <set>

#include "event/running_source.h"
#include "source/heap/lane_reader.h"
#include "source/proc/process_poller.h"

namespace sonde {

// A program whose heap was left to its sanitizer.
struct SanitizedProgram {
  std::string_view sanitizer;  // such as "AddressSanitizer"; empty if it does not say which
  std::set<std::string> task_names;
};

// What a recording learnt of the programs that ran, besides their heaps.
struct HeapPrograms {
  std::set<std::string> started;  // paths, or names to look up; not all of them exist
  std::set<std::string> entered;  // the task names of those that the agent got into
  std::set<std::string> loaded;   // paths, in the processes that count accesses
  std::set<std::string> instrumented;
  std::map<std::string, SanitizedProgram> sanitized;  // by path
};

// Turns what the agents in a tree of processes report into events.
class HeapSource final : public RunningSource {
 public:
  HeapSource(const HeapRequest& request, EventSink& sink, Diagnostics& diagnostics);

  // "NAME=value", by which an agent finds us.
  std::string channel_setting() const;
  // For an agent that is attached to a process of that user.
  int open_channel_to(uint32_t uid) const;
  void wait_and_deliver(int wake_fd, int timeout_ms) override;
  // Stops recording, and delivers all that is left.
  HeapPrograms finish();

 private:
  // A process, from its fork or exec to its exec or end.
  struct Image {
    int32_t pid = 0;
    int32_t id_offset = 0;  // not 0 in another pid namespace, whose ids mean nothing here
    bool has_exited = false;
    std::map<uint16_t, int32_t> tids_by_lane;
    std::optional<SharedSegment> tallies;
    uint64_t pid_namespace = 0;
    int32_t pid_here = 0;      // 0 until it is looked for
    uint64_t tally_bytes = 0;  // of the whole segment
    std::string name;
  };

  void deliver();
  static bool is_gone(Image& image);
  void on_message(const LaneMessage& message);
  void on_image(const LaneMessage& message);
  void on_code(const LaneMessage& message, const Image& image);
  void on_tallies(const LaneMessage& message, Image& image);
  void on_sanitizer(const LaneMessage& message, const Image& image);
  void on_refusal(Refusal refusal);
  void end_image(uint32_t id, int64_t time_ns, bool by_exec);
  void read_thread_names();
  void note_shortages();

  EventSink& sink_;
  Diagnostics& diagnostics_;
  LaneReader lanes_;
  Observations observations_;
  MemoryPoller memory_{observations_};
  std::map<uint32_t, Image> images_;
  HashMap<int32_t, uint32_t> images_by_pid_;
  std::vector<uint32_t> ended_images_;    // whose lanes are yet to be freed
  std::vector<uint64_t> pid_namespaces_;  // ours is first
  bool is_sampled_;
  HeapPrograms programs_;
  bool was_busy_ = true;
  int64_t next_census_ns_ = 0;
  int64_t next_naming_ns_ = 0;
};

}  // namespace sonde
