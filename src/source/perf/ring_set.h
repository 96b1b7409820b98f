#pragma once

#include <vector>

#include "base/file.h"
#include "source/perf/ring.h"

namespace sonde {

// One ring for each online CPU, which every recorded thread writes to. They belong to idle events
// of our own, so they outlive any task that is recorded.
class RingSet {
 public:
  struct Member {
    int cpu;
    UniqueFd fd;
    std::span<uint8_t> mapping;
  };

  // The rings are as large as the limit on locked memory allows, up to `wanted_ring_bytes`.
  explicit RingSet(size_t wanted_ring_bytes);
  RingSet(const RingSet&) = delete;
  RingSet& operator=(const RingSet&) = delete;
  ~RingSet() { unmap_all(); }

  size_t ring_bytes() const { return ring_bytes_; }
  const std::vector<Member>& members() const { return members_; }
  Ring ring(size_t index) const;

 private:
  bool try_to_map(const std::vector<int>& cpus, size_t wanted_ring_bytes);
  void unmap_all();

  size_t ring_bytes_;
  std::vector<Member> members_;
};

}  // namespace sonde
