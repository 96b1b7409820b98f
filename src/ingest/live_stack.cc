#include "ingest/live_stack.h"

#include "base/clock.h"
#include "os/process_memory.h"
#include "os/procfs.h"

namespace sonde {

LiveStack::LiveStack(int32_t tid, Range<uint64_t> range)
    : lowest_address_(range.begin), bytes_(range.size()), time_ns_(monotonic_now_ns()) {
  bytes_.resize(read_process_memory(tid, range.begin, bytes_).size());
}

Range<uint64_t> find_stack_mapping(int32_t pid, uint64_t sp) {
  for (const MemoryMapping& mapping : read_mappings(pid)) {
    if (mapping.range.contains({sp})) return {mapping.range.begin.value, mapping.range.end.value};
  }
  return {};
}

}  // namespace sonde
