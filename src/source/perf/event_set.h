#pragma once

#include <map>
#include <vector>

#include "base/hash_map.h"
#include "source/perf/record_layouts.h"
#include "source/perf/ring_set.h"
#include "source/perf/sampling_plan.h"

namespace sonde {

// The open events: one for each planned event, CPU and followed thread. A thread's new threads
// and children inherit its events. The fault counters are opened only once, and at once.
class EventSet {
 public:
  EventSet(const SamplingPlan& plan, const RingSet& rings);

  const RecordLayouts& layouts() const { return layouts_; }

  // Recording starts with the process's next exec.
  void follow_from_exec(int32_t pid);
  // Every thread of these processes and of their descendants. None of them is stopped.
  void attach(const std::vector<int32_t>& pids, Diagnostics& diagnostics);
  void follow_everything();

  // The last two start disabled.
  void enable() const;
  void disable() const;
  // Closes the events, and returns how many records the kernel says that they lost.
  uint64_t close();
  uint64_t lost_by_counters() const;
  // Those of the closed events that had to share a hardware counter.
  std::vector<MultiplexEvent> multiplexed_events() const;

 private:
  struct OpenEvent {
    UniqueFd fd;
    uint32_t index;  // in the plan
    int cpu;
  };

  bool add_layout_id(const UniqueFd& fd, uint32_t index);
  // Both return an errno, or 0.
  int open_for(int32_t tid, bool from_exec);
  // Clears `is_full` if a thread may have slipped through.
  int open_for_new_threads(int32_t pid, HashSet<int32_t>& seen_tids, bool& is_full);

  const SamplingPlan& plan_;
  const RingSet& rings_;
  const uint64_t open_file_limit_;
  RecordLayouts layouts_;
  std::vector<OpenEvent> open_events_;
  std::vector<UniqueFd> fault_counters_;             // one for each CPU
  std::map<int, std::vector<uint64_t>> running_ns_;  // by CPU, and then by index in the plan
};

}  // namespace sonde
