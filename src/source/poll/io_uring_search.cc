#include "source/poll/io_uring_search.h"

#include "agent/sampler/host_code.h"
#include "source/poll/process_map.h"

namespace sonde {
namespace {

// A file that is unreadable or too large counts as using io_uring.
bool search_file(int32_t pid, const MemoryMapping& mapping) {
  constexpr uint64_t kMostBytes = 128 * kMiB;
  constexpr uint64_t kChunkBytes = 64 * kKiB;
  constexpr uint64_t kOverlapBytes = 128;
  const UniqueFd file = open_mapped_file(pid, mapping);
  if (!file || mapping.range.size() > kMostBytes) return true;
  for (uint64_t done = 0; done < mapping.range.size(); done += kChunkBytes - kOverlapBytes) {
    const std::string chunk = read_at(file.get(), mapping.file_offset.value + done, kChunkBytes);
    if (host::sets_up_io_uring(chunk)) return true;
  }
  return false;
}

}  // namespace

std::optional<bool> IoUringSearch::may_be_used_by(int32_t pid,
                                                  const std::vector<MemoryMapping>& mappings) {
  if (search_.valid() && search_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    findings_.merge(search_.get());
  }
  const auto part_of = [](const MemoryMapping& mapping) {
    return Part(mapping.path, mapping.inode, mapping.file_offset.value);
  };
  std::vector<MemoryMapping> unknown;
  for (const MemoryMapping& mapping : mappings) {
    if (mapping.path == "anon_inode:[io_uring]") return true;
    // Generated code may lie in a file that has no name.
    if (!mapping.executable || mapping.inode == 0 || mapping.path.ends_with(" (deleted)")) continue;
    const auto finding = findings_.find(part_of(mapping));
    if (finding == findings_.end()) {
      unknown.push_back(mapping);
    } else if (finding->second) {
      return true;
    }
  }
  if (unknown.empty()) return false;
  if (search_.valid()) return std::nullopt;
  search_ = std::async(std::launch::async, [=] {
    Findings findings;
    for (const MemoryMapping& mapping : unknown) {
      findings.emplace(part_of(mapping), search_file(pid, mapping));
    }
    return findings;
  });
  return std::nullopt;
}

}  // namespace sonde
