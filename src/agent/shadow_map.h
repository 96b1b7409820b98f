#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "agent/kernel.h"
#include "base/address.h"
#include "base/arch.h"

namespace sonde::agent {

// What is known of one granule of the heap: the bytes to which the allocator aligns. All zeros
// outside the blocks that are counted.
struct Shadow {
  uint32_t tally;
  uint32_t has_histogram : 1;
  uint32_t is_first : 1;
  uint32_t last_bytes : 5;  // how many belong to the block, if these are its last; else 0
  uint32_t offset : 25;     // in the block, if it has a histogram
};

// Leads from any address to the tally of its block, in four loads and without a lock.
class ShadowMap {
 public:
  // A larger granule makes the map smaller, and it is the map that misses the cache.
  bool prepare(uint64_t granule_bytes);

  Shadow at(uint64_t address) const {
    const Zone* zone =
        zones_[address >> kZoneBits & (kZoneCount - 1)].load(std::memory_order_acquire);
    if (!zone) return {};
    const Region* region = (*zone)[index_in_zone(address)].load(std::memory_order_acquire);
    if (!region) return {};
    const Page& page = (*region)[address / kSmallPageBytes % kPagesInRegion];
    const Shadow* granules = page.granules.load(std::memory_order_acquire);
    if (page.tally != 0 || !granules) return {.tally = page.tally};
    return granules[index_in_page(address)];
  }

  // False if it had memory for only a part of it.
  bool add_block(Range<uint64_t> block, uint32_t tally, bool has_histogram);
  // Returns its size; 0 if no block starts there.
  uint64_t remove_block(uint64_t start);
  // Takes time in proportion to the size of the block.
  std::optional<Range<uint64_t>> block_around(uint64_t address) const;

  uint64_t offset_in_granule(uint64_t address) const { return address & (granule_bytes_ - 1); }

 private:
  // No table is large, so a small heap has a small map however it is scattered.
  static constexpr unsigned kZoneBits = 35;
  static constexpr unsigned kRegionBits = 24;
  static constexpr size_t kZoneCount = size_t{1} << (user_address_bits(kHostArch) - kZoneBits);
  static constexpr size_t kRegionsInZone = size_t{1} << (kZoneBits - kRegionBits);
  static constexpr size_t kPagesInRegion = (size_t{1} << kRegionBits) / kSmallPageBytes;

  struct Page {
    std::atomic<Shadow*> granules;
    uint32_t tally;  // if the page lies wholly inside a block, which spares it the granules
  };

  using Region = std::array<Page, kPagesInRegion>;
  using Zone = std::array<std::atomic<Region*>, kRegionsInZone>;

  static size_t index_in_zone(uint64_t address) {
    return (address >> kRegionBits) % kRegionsInZone;
  }
  size_t index_in_page(uint64_t address) const {
    return address % kSmallPageBytes >> granule_bits_;
  }
  // Both are null without memory.
  Page* page_for(uint64_t address);
  Shadow* granules_of(Page& page);

  std::atomic<Zone*>* zones_ = nullptr;  // wiped on fork: a child counts only its own blocks
  uint64_t granule_bytes_ = 0;
  unsigned granule_bits_ = 0;
  std::atomic<uint64_t> spare_granules_ = 0;
};

}  // namespace sonde::agent
