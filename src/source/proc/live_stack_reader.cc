#include "source/proc/live_stack_reader.h"

#include "os/procfs.h"

namespace sonde {

std::optional<StackCopy> LiveStackReader::read(int32_t pid, int32_t tid, uint64_t sp) {
  std::optional<StackCopy> copy;
  if (budget_.allows_work()) budget_.spend([&] { copy = copy_stack(pid, tid, sp); });
  return copy;
}

std::optional<StackCopy> LiveStackReader::copy_stack(int32_t pid, int32_t tid, uint64_t sp) {
  constexpr uint64_t kLargestStackBytes = 64 * kMiB;
  // Later samples, which this read comes before, may be deeper.
  constexpr uint64_t kMarginBytes = 128 * kKiB;
  Range<uint64_t>& mapping = mappings_[tid];
  const bool may_have_grown = tid == pid && sp - mapping.begin < kMarginBytes;
  if (!mapping.contains(sp) || may_have_grown) {
    for (const MemoryMapping& one : read_mappings(pid)) {
      if (one.range.contains({sp})) mapping = {one.range.begin.value, one.range.end.value};
    }
  }
  if (!mapping.contains(sp) || mapping.end - sp > kLargestStackBytes) return std::nullopt;
  const uint64_t begin = sp - std::min(sp - mapping.begin, kMarginBytes);
  StackCopy copy{begin, std::vector<uint8_t>(mapping.end - begin), monotonic_now_ns()};
  copy.bytes.resize(read_process_memory(tid, begin, copy.bytes).size());
  if (copy.bytes.empty()) {
    is_allowed_ &= errno != EPERM;
    mappings_.erase(tid);
    return std::nullopt;
  }
  last_read_ns_ = copy.end_ns = monotonic_now_ns();
  return copy;
}

}  // namespace sonde
