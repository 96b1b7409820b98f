#include "source/perf/ring_set.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "os/machine.h"
#include "source/perf/perf_access.h"
#include "source/perf/perf_syscall.h"

namespace sonde {
namespace {

constexpr size_t kSmallestRingBytes = 16 * kKiB;
// A short process writes some 2 KiB of mappings and task events.
constexpr size_t kEnoughTaskRingBytes = 128 * kKiB;
constexpr size_t kLargestTaskRingBytes = kMiB;

}  // namespace

// Part of the budget is shared by all of a user's processes, so it can only be found by trying.
RingSet::RingSet(size_t wanted_ring_bytes, bool has_task_rings, bool has_counter_ring)
    : ring_bytes_(wanted_ring_bytes),
      has_task_rings_(has_task_rings),
      has_counter_ring_(has_counter_ring) {
  const std::vector<int> cpus = online_cpus();
  while (!try_to_map(cpus, wanted_ring_bytes)) {
    const int error = errno;
    unmap_from(0);
    ring_bytes_ /= 2;
    if ((error != EPERM && error != ENOMEM) || ring_bytes_ < kSmallestRingBytes) {
      fail(
          "cannot lock memory for the sample buffers: {}; raise `ulimit -l`, or end other "
          "profilers",
          errno_text(error));
    }
  }
}

bool RingSet::try_to_map(const std::vector<int>& cpus, size_t wanted_ring_bytes) {
  // A ring that had to shrink leaves the reader less time.
  if (!add_rings(cpus, ring_bytes_, ring_bytes_ / (ring_bytes_ == wanted_ring_bytes ? 2 : 4),
                 Use::kSamples)) {
    return false;
  }
  if (!has_task_rings_) return true;
  // If they would be much smaller, it is better to shrink the others, and so the stack copies.
  const size_t least_bytes = std::clamp(ring_bytes_ / 16, kSmallestRingBytes, kEnoughTaskRingBytes);
  for (size_t bytes = std::clamp(ring_bytes_ / 2, least_bytes, kLargestTaskRingBytes);
       bytes >= least_bytes; bytes /= 2) {
    if (add_rings(cpus, bytes, bytes / 8, Use::kTasks) &&
        (!has_counter_ring_ || add_rings(cpus, bytes / 2, bytes / 8, Use::kCounter))) {
      return true;
    }
    unmap_from(cpus.size());
  }
  return false;
}

bool RingSet::add_rings(const std::vector<int>& cpus, size_t bytes, size_t wakeup_bytes, Use use) {
  perf_event_attr attributes = base_attributes(kDummyEvent);
  attributes.watermark = 1;
  attributes.wakeup_watermark = wakeup_bytes;
  const size_t page_bytes = getpagesize();
  const size_t size = std::max(bytes, page_bytes) + page_bytes;
  for (const int cpu : cpus) {
    UniqueFd fd = open_perf_event(attributes, 0, cpu);
    if (!fd) fail_to_open_perf_events(errno);
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
    if (pages == MAP_FAILED) return false;
    members_.push_back({cpu, use, std::move(fd), {static_cast<uint8_t*>(pages), size}});
  }
  return true;
}

void RingSet::unmap_from(size_t first) {
  const int error = errno;
  for (; members_.size() > first; members_.pop_back()) {
    munmap(members_.back().mapping.data(), members_.back().mapping.size());
  }
  errno = error;
}

Ring RingSet::ring(size_t index) const {
  const std::span<uint8_t> mapping = members_[index].mapping;
  return {*reinterpret_cast<perf_event_mmap_page*>(mapping.data()), mapping.subspan(getpagesize())};
}

}  // namespace sonde
