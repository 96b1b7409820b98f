#include "source/perf/running_tasks.h"

#include "base/running_kernel.h"
#include "os/procfs.h"

namespace sonde {

void describe_running_kernel(EventSink& sink) {
  // Where x86-64 kernels are linked, for when kptr_restrict hides the real place.
  constexpr uint64_t kUsualTextAddress = 0xffffffff81000000;
  const uint64_t text_address = running_kernel_text_address().value_or(kUsualTextAddress);
  const std::string build_id = running_kernel_build_id();
  sink.on_event({.body = MappingEvent{.range = {{text_address}, {UINT64_MAX}},
                                      .file_offset = {text_address},
                                      .path = kKernelPath,
                                      .in_kernel = true,
                                      .build_id = build_id}});
}

void describe_running_processes(const std::vector<int32_t>& pids, bool with_arguments,
                                EventSink& sink) {
  for (const int32_t pid : pids) {
    for (const int32_t tid : list_threads(pid)) {
      const std::optional<std::string> name = read_task_name(tid);
      if (!name) continue;
      const auto arguments =
          with_arguments && tid == pid ? read_arguments(pid) : std::vector<std::string>();
      sink.on_event(
          {.pid = pid, .tid = tid, .body = NameEvent{.name = *name, .arguments = arguments}});
    }
    for (const MemoryMapping& mapping : read_mappings(pid)) {
      sink.on_event({.pid = pid,
                     .tid = pid,
                     .body = MappingEvent{.range = mapping.range,
                                          .file_offset = mapping.file_offset,
                                          .path = mapping.path,
                                          .executable = mapping.executable,
                                          .inode = mapping.inode}});
    }
  }
}

}  // namespace sonde
