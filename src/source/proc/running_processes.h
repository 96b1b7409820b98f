#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/hash_map.h"
#include "event/event.h"
#include "event/source_info.h"
#include "os/procfs.h"

namespace sonde {

// It refers to the path of `mapping`.
MappingEvent mapping_event_of(const MemoryMapping& mapping);

// The kernel reports only changes. This describes what was there before the recording began.
void describe_running_processes(const std::vector<int32_t>& pids, EventSink& sink);

// Adds what every live recording says of this machine and its clock.
SourceInfo recorded_here(SourceInfo info);

// The kernel reports an exec without its arguments. These are read while the program still lives,
// and wait here until the sorted stream has come to the exec.
class ExecArguments {
 public:
  // `name` is that of the new program, as the kernel reports it.
  void read(int32_t pid, int64_t exec_time_ns, std::string_view name);
  // Empty if they could not be read.
  std::vector<std::string> take(int64_t exec_time_ns);

 private:
  HashMap<int64_t, std::vector<std::string>> by_exec_time_;
};

}  // namespace sonde
