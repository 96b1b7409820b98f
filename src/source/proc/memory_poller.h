#pragma once

#include "source/proc/observations.h"
#include "source/proc/process_poller.h"

namespace sonde {

// Follows the resident memory of processes through /proc, which any user may read.
struct MemoryPoller : ProcessPoller {
  explicit MemoryPoller(Observations& observations);
};

// Sends the minor faults of each thread that has not ended, and so has not told its own count.
struct FaultPoller : ProcessPoller {
  explicit FaultPoller(EventSink& sink);
};

}  // namespace sonde
