#pragma once

#include <functional>

#include "base/hash_map.h"
#include "base/time_budget.h"
#include "source/proc/observations.h"

namespace sonde {

// Paces the reading of a figure from /proc. The figure changes only while its process runs, so one
// that sleeps is not read again.
class ProcessPoller {
 public:
  ProcessPoller(int64_t interval_ns, TimeBudget budget, std::function<void(int32_t pid)> read)
      : interval_ns_(interval_ns), budget_(budget), read_(std::move(read)) {}

  void on_activity(int32_t pid) {
    if (std::exchange(last_active_pid_, pid) != pid) active_.insert(pid);
  }
  // Reads the active ones, if that is due.
  void set_interval(int64_t interval_ns) { interval_ns_ = interval_ns; }
  void look();
  void look_now();

 private:
  int64_t interval_ns_;
  TimeBudget budget_;
  std::function<void(int32_t)> read_;
  HashSet<int32_t> active_;
  int32_t last_active_pid_ = 0;
  int64_t next_look_ns_ = 0;
};

// Follows the resident memory of processes through /proc, which any user may read.
struct MemoryPoller : ProcessPoller {
  explicit MemoryPoller(Observations& observations);
};

// Sends the minor faults of each thread that has not ended, and so has not told its own count.
struct FaultPoller : ProcessPoller {
  explicit FaultPoller(EventSink& sink);
};

}  // namespace sonde
