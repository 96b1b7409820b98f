// ThreadSanitizer knows memory by its address, and must see it come and go. So here each shared
// segment has one address for both its ends, and other mappings go through libc.
#include "one_address_space.h"

#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "agent/kernel.h"

namespace sonde {
namespace {

// All of this is relaxed, so that it orders nothing that the agents fail to order.
constexpr auto kRelaxed = std::memory_order_relaxed;

struct Segment {
  std::atomic<long> id, start, size_bytes;
};

std::array<Segment, 64> segments;
std::atomic<size_t> segment_count;
std::atomic<bool> has_limit;

long attach_once(long id) {
  for (const Segment& segment : segments) {
    if (segment.start.load(kRelaxed) != 0 && segment.id.load(kRelaxed) == id) {
      return segment.start.load(kRelaxed);
    }
  }
  shmid_ds status{};
  shmctl(static_cast<int>(id), IPC_STAT, &status);
  const long start = syscall(SYS_shmat, id, 0, 0);
  Segment& segment = segments.at(segment_count.fetch_add(1, kRelaxed));
  segment.id.store(id, kRelaxed);
  segment.size_bytes.store(static_cast<long>(status.shm_segsz), kRelaxed);
  segment.start.store(start, kRelaxed);
  return start;
}

bool is_shared(long address) {
  for (const Segment& segment : segments) {
    const long offset = address - segment.start.load(kRelaxed);
    if (offset >= 0 && offset < segment.size_bytes.load(kRelaxed)) return true;
  }
  return false;
}

}  // namespace

void pretend_memory_limit(bool is_limited) { has_limit.store(is_limited, kRelaxed); }

long agent::enter_kernel(long number, const std::array<long, 6>& words) {
  const auto [first, second, third, fourth, fifth, sixth] = words;
  switch (number) {
    case SYS_shmat: return attach_once(first);
    case SYS_mremap: return first;
    case SYS_munmap: return is_shared(first) ? 0 : munmap(pointer_to<void>(first), second);
    case SYS_mmap:
      return reinterpret_cast<long>(mmap(nullptr, second, int(third), int(fourth), -1, 0));
    case SYS_prlimit64:
      if (has_limit.load(kRelaxed)) pointer_to<rlimit>(fourth)->rlim_cur = rlim_t{1} << 40;
      return 0;
    default: break;
  }
  const long result = syscall(number, first, second, third, fourth, fifth, sixth);
  return result == -1 ? -errno : result;
}

// The linker sends the calls of sonde's own end here.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" long __wrap_shmat(int id) { return attach_once(id); }
extern "C" int __wrap_shmdt() { return 0; }
extern "C" void* __wrap_mremap(void* address) { return address; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace sonde
