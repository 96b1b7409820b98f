#pragma once

#include <cstdint>

#include "base/thread_states.h"

// What the memory manager reports. As with the scheduler, the pid of these events may be unknown.

namespace sonde {

struct FaultEvent {
  int64_t count = 1;
  int64_t major_count = 0;
};

// All of the thread's so far.
struct MinorFaultTotalEvent {
  int64_t count = 0;
  bool is_final = false;
};

// kmem:rss_stat: one counter of some address space has a new value.
struct RssEvent {
  uint32_t space_id = 0;
  bool is_own_space = true;  // of the event's thread
  MemoryPart part = kAnonymousMemory;
  int64_t bytes = 0;
};

// A look at the event's process.
struct MemoryEvent {
  MemoryBytes bytes{};
  int64_t peak_bytes = 0;
};

}  // namespace sonde
