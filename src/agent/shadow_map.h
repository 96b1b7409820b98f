#pragma once

#include <atomic>
#include <optional>

#include "agent/kernel.h"
#include "base/address.h"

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

// Leads from any address to the tally of its block, in three loads and without a lock.
class ShadowMap {
 public:
  // A larger granule makes the map smaller, and it is the map that misses the cache.
  bool prepare(uint64_t granule_bytes);

  Shadow at(uint64_t address) const {
    const Page* region =
        regions_[address >> kRegionBits & (kRegionCount - 1)].load(std::memory_order_acquire);
    if (!region) return {};
    const Page& page = region[address / kPageBytes % kPagesInRegion];
    const Shadow* granules = page.granules.load(std::memory_order_acquire);
    if (page.tally != 0 || !granules) return {.tally = page.tally};
    return granules[index_in_page(address)];
  }

  void add_block(Range<uint64_t> block, uint32_t tally, bool has_histogram);
  // Returns its size; 0 if no block starts there.
  uint64_t remove_block(uint64_t start);
  // Takes time in proportion to the size of the block.
  std::optional<Range<uint64_t>> block_around(uint64_t address) const;

  uint64_t offset_in_granule(uint64_t address) const { return address & (granule_bytes_ - 1); }

 private:
  static constexpr unsigned kRegionBits = 30;
  static constexpr size_t kRegionCount = size_t{1} << (47 - kRegionBits);
  static constexpr size_t kPagesInRegion = (size_t{1} << kRegionBits) / kPageBytes;

  struct Page {
    std::atomic<Shadow*> granules;
    uint32_t tally;  // if the page lies wholly inside a block, which spares it the granules
  };

  size_t index_in_page(uint64_t address) const { return address % kPageBytes >> granule_bits_; }
  // Both are null without memory.
  Page* page_for(uint64_t address);
  Shadow* granules_of(Page& page);

  std::atomic<Page*>* regions_ = nullptr;  // wiped on fork: a child counts only its own blocks
  uint64_t granule_bytes_ = 0;
  unsigned granule_bits_ = 0;
  std::atomic<uint64_t> spare_granules_ = 0;
};

}  // namespace sonde::agent
