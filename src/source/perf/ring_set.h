#pragma once

#include <vector>

#include "base/file.h"
#include "source/perf/ring.h"

namespace sonde {

// Two rings for each online CPU, which every recorded thread writes to. The smaller is for mappings
// and task events, so that samples cannot crowd them out. The rings belong to idle events of our
// own, so they outlive any task that is recorded. The fault counter has a third.
class RingSet {
 public:
  enum class Use : uint8_t { kSamples, kTasks, kCounter };
  struct Member {
    int cpu;
    Use use;
    UniqueFd fd;
    std::span<uint8_t> mapping;
  };

  // The rings are as large as the limit on locked memory allows, up to `wanted_ring_bytes`.
  // Where open files are short, the smaller are left out.
  explicit RingSet(size_t wanted_ring_bytes, bool has_task_rings = true,
                   bool has_counter_ring = false);
  RingSet(const RingSet&) = delete;
  RingSet& operator=(const RingSet&) = delete;
  ~RingSet() { unmap_from(0); }

  // Of those for samples.
  size_t ring_bytes() const { return ring_bytes_; }
  const std::vector<Member>& members() const { return members_; }
  Ring ring(size_t index) const;

 private:
  // These three leave the reason for a failure in errno.
  bool try_to_map(const std::vector<int>& cpus, size_t wanted_ring_bytes);
  bool add_rings(const std::vector<int>& cpus, size_t bytes, size_t wakeup_bytes, Use use);
  void unmap_from(size_t first);

  size_t ring_bytes_;
  bool has_task_rings_;
  bool has_counter_ring_;
  std::vector<Member> members_;
};

}  // namespace sonde
