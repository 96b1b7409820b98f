#include "ingest/moved_code.h"

#include <sys/uio.h>

#include <algorithm>

namespace sonde {
namespace {

constexpr uint64_t kHugeCodePageBytes = 2 * kMiB;

// Nothing if the memory cannot be read, or has not been filled yet. A debugger or a uprobe changes
// a few places, so most of several decide.
std::optional<bool> memory_holds(int32_t pid, RuntimeAddress start, Bytes code) {
  constexpr size_t kProbeCount = 8;
  int equal_count = 0;
  int different_count = 0;
  for (size_t probe = 0; probe < kProbeCount; ++probe) {
    const size_t at = code.size() / kProbeCount * probe;
    std::array<uint8_t, 128> seen{};
    const iovec here{seen.data(), std::min(seen.size(), code.size() - at)};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is in another process.
    const iovec there{reinterpret_cast<void*>(start.value + at), here.iov_len};
    if (process_vm_readv(pid, &here, 1, &there, 1, 0) <= 0 || std::ranges::max(seen) == 0) continue;
    const bool is_equal = std::equal(seen.begin(), seen.begin() + here.iov_len, code.begin() + at);
    ++(is_equal ? equal_count : different_count);
  }
  if (equal_count + different_count == 0) return std::nullopt;
  return equal_count > different_count;
}

}  // namespace

bool is_whole_huge_pages(Range<RuntimeAddress> range) {
  return (range.begin.value | range.end.value) % kHugeCodePageBytes == 0;
}

std::optional<MovedCode> find_moved_code(Range<RuntimeAddress> range, const PlacedFile& origin,
                                         std::optional<int32_t> live_pid) {
  const ObjectFile* binary = origin.file ? origin.file->binary().get() : nullptr;
  if (!binary) return std::nullopt;
  for (const CodeSegment& segment : binary->code_segments()) {
    const RuntimeAddress start{origin.bias + segment.address.value};
    const Range<RuntimeAddress> shared{std::max(range.begin, start),
                                       std::min(range.end, start + segment.memory_size)};
    // Only the pages at the two ends may hold something else.
    if (shared.begin >= shared.end || shared.begin - range.begin >= kHugeCodePageBytes ||
        range.end - shared.end >= kHugeCodePageBytes) {
      continue;
    }
    const FileOffset offset = segment.offset + (shared.begin - start);
    const Bytes code = slice_or_empty(binary->bytes(), offset.value, shared.size());
    const std::optional<bool> is_copy =
        live_pid ? memory_holds(*live_pid, shared.begin, code) : std::nullopt;
    // A library may have been unloaded unseen, and its addresses given to generated code.
    if (is_copy.value_or(binary->is_program())) return MovedCode{shared, origin.file, offset};
  }
  return std::nullopt;
}

}  // namespace sonde
