#include "source/proc/running_processes.h"

#include <thread>

#include "base/clock.h"
#include "base/text.h"
#include "event/event.h"
#include "os/machine.h"
#include "os/procfs.h"

namespace sonde {

MappingEvent mapping_event_of(const MemoryMapping& mapping) {
  return {.range = mapping.range,
          .file_offset = mapping.file_offset,
          .path = mapping.path,
          .executable = mapping.executable,
          .inode = mapping.inode};
}

void describe_running_processes(const std::vector<int32_t>& pids, EventSink& sink) {
  for (const int32_t pid : pids) {
    if (const std::optional<TaskStatus> status = read_task_status(pid)) {
      sink.on_event({.pid = pid,
                     .tid = pid,
                     .body = ForkEvent{status->parent_pid, status->parent_pid, true}});
    }
    for (const int32_t tid : list_threads(pid)) {
      const std::optional<std::string> name = read_task_name(tid);
      if (!name) continue;
      const auto arguments = tid == pid ? read_arguments(pid) : std::vector<std::string>();
      sink.on_event(
          {.pid = pid, .tid = tid, .body = NameEvent{.name = *name, .arguments = arguments}});
    }
    for (const MemoryMapping& mapping : read_mappings(pid)) {
      sink.on_event({.pid = pid, .tid = pid, .body = mapping_event_of(mapping)});
    }
  }
}

SourceInfo recorded_here(SourceInfo info) {
  const MachineIdentity machine = this_machine();
  info.where = RecordedWhere::kLive;
  info.arch_name = machine.arch_name;
  info.system = "Linux " + machine.kernel_release;
  info.host = machine.host_name;
  info.unix_minus_clock_ns = clock_now_ns(CLOCK_REALTIME) - monotonic_now_ns();
  return info;
}

void ExecArguments::read(int32_t pid, int64_t exec_time_ns, std::string_view name) {
  if (task_is_gone(pid)) return;
  std::vector<std::string> arguments = read_arguments(pid);
  // The kernel reports the exec before it has set up the new program's arguments.
  for (int tries = 0; arguments.empty() && tries < 20 && process_is_running(pid); ++tries) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    arguments = read_arguments(pid);
  }
  // After another exec, these would be the next program's. But a program may also rename itself.
  if (!arguments.empty() && (base_name(arguments[0]).substr(0, kLongestTaskNameBytes) == name ||
                             read_task_name(pid) == name)) {
    by_exec_time_[exec_time_ns] = std::move(arguments);
  }
}

std::vector<std::string> ExecArguments::take(int64_t exec_time_ns) {
  auto entry = by_exec_time_.extract(exec_time_ns);
  return entry ? std::move(entry.mapped()) : std::vector<std::string>();
}

}  // namespace sonde
