#include "source/poll/process_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "source/proc/running_processes.h"

namespace sonde {

const MemoryMapping* find_mapping(const std::vector<MemoryMapping>& mappings,
                                  RuntimeAddress address) {
  const auto found = std::ranges::partition_point(
      mappings, [&](const MemoryMapping& mapping) { return mapping.range.end <= address; });
  return found != mappings.end() && found->range.contains(address) ? &*found : nullptr;
}

UniqueFd open_mapped_file(int32_t tid, const MemoryMapping& mapping) {
  for (const std::string& path :
       {fmt::format("/proc/{}/root{}", tid, mapping.path), mapping.path}) {
    UniqueFd file = open_regular_file(path);
    struct stat status {};
    if (file && fstat(file.get(), &status) == 0 && status.st_ino == mapping.inode) return file;
  }
  return {};
}

bool ProcessMap::has_code_at(RuntimeAddress address) const {
  const MemoryMapping* mapping = find_mapping(mappings_, address);
  return mapping && mapping->executable;
}

bool ProcessMap::is_stale(const TaskStatus& status, int64_t now_ns) {
  return std::exchange(code_bytes_, status.code_bytes) != status.code_bytes ||
         now_ns >= next_reading_ns_;
}

void ProcessMap::update(std::vector<MemoryMapping> fresh, int64_t reading_ns, const Event& thread,
                        EventSink& sink) {
  // One library may take the place of another of the same size.
  constexpr int64_t kShortestIntervalNs = 20 * kNsPerMs;
  next_reading_ns_ = thread.time_ns + std::max(kShortestIntervalNs, reading_ns * 200);
  for (const MemoryMapping& mapping : fresh) {
    const MemoryMapping* old = find_mapping(mappings_, mapping.range.begin);
    // The path of a file changes when it is deleted, and by then we may hold the only way to it.
    if (old && old->range == mapping.range && old->file_offset == mapping.file_offset &&
        old->inode == mapping.inode && old->executable == mapping.executable) {
      continue;
    }
    Event event = thread;
    event.body = mapping_event_of(mapping);
    sink.on_event(event);
  }
  if (!fresh.empty()) mappings_ = std::move(fresh);
}

}  // namespace sonde
