#include "source/perf/ring_set.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "os/machine.h"
#include "source/perf/perf_syscall.h"

namespace sonde {
namespace {

constexpr size_t kSmallestRingBytes = 16 * kKiB;

}  // namespace

// Part of the budget is shared by all of a user's processes, so it can only be found by trying.
RingSet::RingSet(size_t wanted_ring_bytes) : ring_bytes_(wanted_ring_bytes) {
  const std::vector<int> cpus = online_cpus();
  while (!try_to_map(cpus, wanted_ring_bytes)) {
    const int error = errno;
    unmap_all();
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
  perf_event_attr attributes = base_attributes(kDummyEvent);
  attributes.watermark = 1;
  // A ring that had to shrink leaves the reader less time.
  attributes.wakeup_watermark = ring_bytes_ / (ring_bytes_ == wanted_ring_bytes ? 2 : 4);
  const size_t size = ring_bytes_ + getpagesize();
  for (const int cpu : cpus) {
    UniqueFd fd = open_perf_event(attributes, 0, cpu);
    if (!fd) fail_to_open_perf_events(errno);
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
    if (pages == MAP_FAILED) return false;
    members_.push_back({cpu, std::move(fd), {static_cast<uint8_t*>(pages), size}});
  }
  return true;
}

void RingSet::unmap_all() {
  for (const Member& member : members_) munmap(member.mapping.data(), member.mapping.size());
  members_.clear();
}

Ring RingSet::ring(size_t index) const {
  const std::span<uint8_t> mapping = members_[index].mapping;
  return {*reinterpret_cast<perf_event_mmap_page*>(mapping.data()), mapping.last(ring_bytes_)};
}

}  // namespace sonde
