#include "source/poll/io_uring_search.h"

#include "base/text.h"
#include "source/poll/process_map.h"

namespace sonde {
namespace {

// One that cannot be read, or that would take long to, counts as a user.
bool search_file(int32_t pid, const MemoryMapping& mapping) {
  constexpr uint64_t kMostBytes = 128 * kMiB;
  constexpr uint64_t kChunkBytes = 64 * kKiB;
  constexpr uint64_t kOverlapBytes = 128;
  const UniqueFd file = open_mapped_file(pid, mapping);
  if (!file || mapping.range.size() > kMostBytes) return true;
  for (uint64_t done = 0; done < mapping.range.size(); done += kChunkBytes - kOverlapBytes) {
    if (sets_up_io_uring(
            as_bytes(read_at(file.get(), mapping.file_offset.value + done, kChunkBytes)))) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool sets_up_io_uring(Bytes code) {
  using namespace std::string_view_literals;
  constexpr std::string_view kCallNumber = "\xa9\x01\0\0"sv;  // 425
  constexpr std::string_view kSystemCall = "\x0f\x05";
  constexpr size_t kLongestGapBytes = 64;
  const std::string_view text = as_text(code);
  for (size_t at = 0; (at = text.find(kCallNumber, at)) != std::string_view::npos; ++at) {
    // `mov` to a register, as compilers encode it.
    const bool is_moved = at > 0 && (code[at - 1] & 0xf8) == 0xb8;
    if (is_moved && contains(text.substr(at, kLongestGapBytes), kSystemCall)) return true;
  }
  return false;
}

std::optional<bool> IoUringSearch::may_be_used_by(int32_t pid,
                                                  const std::vector<MemoryMapping>& mappings) {
  if (search_.valid() && search_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    for (auto& finding : search_.get()) findings_.insert(std::move(finding));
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
      findings.emplace_back(part_of(mapping), search_file(pid, mapping));
    }
    return findings;
  });
  return std::nullopt;
}

}  // namespace sonde
