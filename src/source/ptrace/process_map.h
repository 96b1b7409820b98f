#pragma once

#include <vector>

#include "event/event.h"
#include "os/procfs.h"

namespace sonde {

// The mappings of a traced process. Nothing tells us when they change, so they are read again
// whenever there is a sign of that.
class ProcessMap {
 public:
  // Before a thread is stopped or its stack is read.
  void check(const Event& thread, const TaskStatus& status, EventSink& sink);
  // Also makes sure that the mappings at these two addresses are known.
  size_t stack_bytes_to_copy(const Event& thread, RuntimeAddress pc, RuntimeAddress sp,
                             EventSink& sink);

 private:
  const MemoryMapping* find(RuntimeAddress address) const;
  void read(const Event& thread, EventSink& sink);

  std::vector<MemoryMapping> mappings_;
  int64_t code_bytes_ = -1;
  int64_t next_reading_ns_ = 0;
};

}  // namespace sonde
