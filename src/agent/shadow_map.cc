#include "agent/shadow_map.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "agent/address_space.h"

namespace sonde::agent {
namespace {

// Makes it if there is none yet. Null without memory.
template <class Table>
Table* table_in(std::atomic<Table*>& slot) {
  Table* table = slot.load(std::memory_order_acquire);
  if (table) [[likely]] {
    return table;
  }
  auto* made = take_array<Table>(1, Need::kTable);
  if (slot.compare_exchange_strong(table, made)) return made;
  give_back_array(made, 1);
  return table;
}

}  // namespace

bool ShadowMap::prepare(uint64_t granule_bytes) {
  granule_bytes_ = granule_bytes;
  granule_bits_ = std::countr_zero(granule_bytes);
  zones_ = map_array_wiped_on_fork<std::atomic<Zone*>>(kZoneCount);
  return zones_ != nullptr;
}

inline ShadowMap::Page* ShadowMap::page_for(uint64_t address) {
  Zone* zone = table_in(zones_[address >> kZoneBits & (kZoneCount - 1)]);
  Region* region = zone ? table_in((*zone)[index_in_zone(address)]) : nullptr;
  return region ? &(*region)[address / kSmallPageBytes % kPagesInRegion] : nullptr;
}

// `spare_granules_` is the address of the next unused table. Its low bits count those that are
// left.
inline Shadow* ShadowMap::granules_of(Page& page) {
  constexpr uint64_t kTablesAtOnce = 64;
  const uint64_t table_bytes = (kSmallPageBytes >> granule_bits_) * sizeof(Shadow);
  Shadow* granules = page.granules.load(std::memory_order_acquire);
  if (granules) [[likely]] {
    return granules;
  }
  uint64_t spare = spare_granules_;
  while (spare % table_bytes != 0 &&
         !spare_granules_.compare_exchange_weak(spare, spare + table_bytes - 1)) {
  }
  if (spare % table_bytes == 0) {
    spare = address_of(take_array<uint8_t>(kTablesAtOnce * table_bytes, Need::kTable));
    if (spare == 0) return nullptr;
    spare_granules_ = spare + table_bytes + kTablesAtOnce - 1;
  }
  auto* made = pointer_to<Shadow>(spare & -table_bytes);
  return page.granules.compare_exchange_strong(granules, made) ? made : granules;
}

bool ShadowMap::add_block(Range<uint64_t> block, uint32_t tally, bool has_histogram) {
  for (uint64_t at = block.begin; at < block.end;) {
    const uint64_t page_end = (at & -kSmallPageBytes) + kSmallPageBytes;
    Page* page = page_for(at);
    if (!page) return false;
    if (!has_histogram && at != block.begin && page_end < block.end) {
      page->tally = tally;
      at = page_end;
      continue;
    }
    Shadow* granules = granules_of(*page);
    if (!granules) return false;
    if (page->tally != 0) page->tally = 0;
    for (const uint64_t end = std::min(page_end, block.end); at < end; at += granule_bytes_) {
      const uint64_t left = block.end - at;
      granules[index_in_page(at)] = {tally, has_histogram, at == block.begin,
                                     static_cast<uint32_t>(left <= granule_bytes_ ? left : 0),
                                     static_cast<uint32_t>(at - block.begin)};
    }
  }
  return true;
}

uint64_t ShadowMap::remove_block(uint64_t start) {
  if (!at(start).is_first) return 0;
  for (uint64_t address = start;;) {
    const uint64_t page_end = (address & -kSmallPageBytes) + kSmallPageBytes;
    Page* page = page_for(address);
    if (page && page->tally != 0) {
      page->tally = 0;
      address = page_end;
      continue;
    }
    Shadow* granules = page ? page->granules.load(std::memory_order_acquire) : nullptr;
    if (!granules) return address - start;
    for (; address < page_end; address += granule_bytes_) {
      const Shadow old = std::exchange(granules[index_in_page(address)], {});
      if (old.last_bytes != 0 || old.tally == 0) return address + old.last_bytes - start;
    }
  }
}

std::optional<Range<uint64_t>> ShadowMap::block_around(uint64_t address) const {
  Range<uint64_t> block{address & -granule_bytes_, address & -granule_bytes_};
  for (; !at(block.begin).is_first; block.begin -= granule_bytes_) {
    if (at(block.begin).tally == 0) return std::nullopt;
  }
  for (; at(block.end).last_bytes == 0; block.end += granule_bytes_) {
    if (at(block.end).tally == 0) return std::nullopt;
  }
  block.end += at(block.end).last_bytes;
  return block.contains(address) ? std::optional(block) : std::nullopt;
}

}  // namespace sonde::agent
