#pragma once

#include <functional>

#include "base/hash_map.h"
#include "base/time_budget.h"
#include "source/proc/observations.h"

namespace sonde {

// Paces the reading of a figure from /proc. The figure changes only while its process runs, so one
// that sleeps is not read again; and one whose figure stands still is read more rarely.
class ProcessPoller {
 public:
  // `read` returns a sum of what it read.
  ProcessPoller(int64_t interval_ns, TimeBudget budget, std::function<int64_t(int32_t pid)> read)
      : interval_ns_(interval_ns), budget_(budget), read_(std::move(read)) {}

  void on_activity(int32_t pid) {
    if (std::exchange(last_active_pid_, pid) != pid) active_.insert(pid);
  }
  // Reads the active ones, if that is due.
  void look(int64_t now_ns = monotonic_now_ns());
  void look_now() { read_active(INT64_MAX); }

 private:
  struct Reading {
    int64_t sum = -1;
    int64_t changed_ns = 0;
    int64_t time_ns = 0;
  };

  void read_active(int64_t now_ns);

  int64_t interval_ns_;
  TimeBudget budget_;
  std::function<int64_t(int32_t)> read_;
  HashSet<int32_t> active_;
  HashMap<int32_t, Reading> readings_;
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
