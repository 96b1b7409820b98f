#pragma once

#include <vector>

#include "base/file.h"
#include "event/event.h"
#include "os/procfs.h"

namespace sonde {

// The mappings of a polled process. Nothing tells us when they change, so they are read again
// whenever there is a sign of that.
class ProcessMap {
 public:
  const std::vector<MemoryMapping>& mappings() const { return mappings_; }
  bool has_code_at(RuntimeAddress address) const;

  // Whether the status, or the time since the last reading, calls for another.
  bool is_stale(const TaskStatus& status, int64_t now_ns);
  // Reports the new mappings. `reading_ns` is how long `fresh` took to read.
  void update(std::vector<MemoryMapping> fresh, int64_t reading_ns, const Event& thread,
              EventSink& sink);

 private:
  std::vector<MemoryMapping> mappings_;
  int64_t code_bytes_ = -1;
  int64_t next_reading_ns_ = 0;
};

// Empty unless the file at its path, as the task sees that, is still the one that was mapped.
UniqueFd open_mapped_file(int32_t tid, const MemoryMapping& mapping);

// Null if there is none. `mappings` are in order.
const MemoryMapping* find_mapping(const std::vector<MemoryMapping>& mappings,
                                  RuntimeAddress address);

}  // namespace sonde
