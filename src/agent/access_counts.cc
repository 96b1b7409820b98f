#include "agent/access_counts.h"

#include <algorithm>

#include "agent/allocation.h"
#include "agent/loaded_object.h"
#include "agent/loader_watch.h"
#include "agent/recorder_pool.h"
#include "agent/shadow_map.h"
#include "agent/tally_memory.h"
#include "runtime/access_hooks.h"

namespace sonde::agent {
namespace {

constinit ShadowMap shadow_map;
constinit TallyMemory tally_memory;

// A thread's own tallies for the blocks of other threads. Shared counters would be slower than
// Valgrind where many threads read one table.
struct BorrowedTallies {
  struct Entry {
    uint32_t origin = 0;
    uint32_t own = 0;

    uint64_t hash() const { return origin; }
    bool has_key_of(const Entry& other) const { return origin == other.origin; }
  };

  GrowingTable<Entry> table;
  uint32_t image = 0;
  bool is_changing = false;
};
constinit thread_local BorrowedTallies borrowed;

TallySegment& tally_segment() { return *reinterpret_cast<TallySegment*>(tally_memory.words()); }
Tally& tally_at(uint32_t index) { return *reinterpret_cast<Tally*>(tally_memory.words() + index); }

// Marks the site's counts as incomplete, or they would be taken for its total.
void give_up_on(uint32_t origin) {
  tally_at(origin).is_incomplete = true;
  report_shortage(Shortage::kAccesses);
}

// Null in a signal handler that has interrupted this very function, and without room.
Tally* borrow_tally(uint32_t origin) {
  if (borrowed.is_changing || tally_at(origin).is_incomplete) return nullptr;
  if (borrowed.image == recorder_pool->image) {
    if (const auto* known = borrowed.table.find({origin})) return &tally_at(known->own);
  }
  borrowed.is_changing = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (std::exchange(borrowed.image, recorder_pool->image) != recorder_pool->image) {
    borrowed.table.clear();
  }
  notice_this_thread();
  const uint32_t own = create_tally();
  if (own != 0) tally_at(own).origin = origin;
  if (own == 0 || !borrowed.table.add({origin, own}, Need::kTable)) give_up_on(origin);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  borrowed.is_changing = false;
  return own != 0 ? &tally_at(own) : nullptr;
}

void add_histogram(Tally& tally) {
  Tally& origin = tally_at(tally.origin);
  if (origin.is_incomplete) return;
  tally.histogram_bytes = origin.histogram_bytes;
  tally.histogram = tally_memory.take_words(tally.histogram_bytes + 1);
  if (tally.histogram == 0) give_up_on(tally.origin);
}

template <uint64_t Tally::*kTotal>
inline void add_access(Tally& tally, Shadow shadow, uint64_t address, size_t size) {
  tally.*kTotal += size;
  const uint32_t histogram = tally.histogram;
  if (!shadow.has_histogram || histogram == 0) return;
  const uint64_t offset = shadow.offset + shadow_map.offset_in_granule(address);
  // `tally` may lie in an older and shorter mapping than its histogram.
  uint64_t* steps = tally_memory.words() + histogram;
  ++steps[std::min<uint64_t>(offset, tally.histogram_bytes)];
  --steps[std::min<uint64_t>(offset + size, tally.histogram_bytes)];
}

template <uint64_t Tally::*kTotal>
[[gnu::noinline]] void count_unusual_access(uint64_t address, size_t size, Shadow shadow) {
  Tally* tally = &tally_at(shadow.tally);
  if (tally->thread != this_thread.serial && !(tally = borrow_tally(shadow.tally))) return;
  if (shadow.has_histogram && tally->histogram == 0) add_histogram(*tally);
  add_access<kTotal>(*tally, shadow, address, size);
}

// The hot path. Its only call is a tail call, so it has no registers to save.
template <uint64_t Tally::*kTotal>
inline void count_access(const void* pointer, size_t size) {
  const uint64_t address = address_of(pointer);
  const Shadow shadow = shadow_map.at(address);
  if (shadow.tally == 0) return;
  Tally& tally = tally_at(shadow.tally);
  if (tally.thread != this_thread.serial || (shadow.has_histogram && tally.histogram == 0)) {
    return count_unusual_access<kTotal>(address, size, shadow);
  }
  add_access<kTotal>(tally, shadow, address, size);
}

void refuse(Refusal refusal) {
  static std::atomic<uint32_t> reported;
  const uint32_t bit = 1U << static_cast<unsigned>(refusal);
  if (!(reported.fetch_or(bit) & bit)) {
    report_text(Message::kRequestRefused, static_cast<uint64_t>(refusal));
  }
}

// The counts of a site's blocks are summed as they come, so only a lone block can start again.
void restart_histograms(uint32_t origin) {
  for (uint32_t at = tally_segment().newest_tally; at >= origin; at = tally_at(at).older_tally) {
    const Tally& tally = tally_at(at);
    const uint32_t histogram = tally.histogram;
    if (tally.origin != origin || histogram == 0) continue;
    std::fill_n(tally_memory.words() + histogram, tally.histogram_bytes + 1, 0);
  }
}

bool start_counting_accesses() {
  if (process.sampling_mask != 0 || process.is_attached) return false;
  const bool is_glibcs =
      process.libc_code.contains(reinterpret_cast<uint64_t>(next_malloc.address));
  if (!shadow_map.prepare(is_glibcs ? 16 : 8)) {
    report_shortage(Shortage::kAccesses);
    return false;
  }
  if (const RecorderLease recorder{}; !recorder || !share_new_tallies(recorder->lane())) {
    return false;
  }
  process.counts_accesses = process.watches_bytes = true;
  list_all_objects();
  return true;
}

}  // namespace

bool share_new_tallies(LaneWriter& lane) {
  const long id = tally_memory.create_segment();
  lane.send(Message::kTallies, id, TalliesMessage{tally_memory.segment_bytes()});
  lane.wait_until_all_is_read();
  if (id < 0) process.counts_accesses = process.watches_bytes = false;
  return id >= 0;
}

uint32_t create_tally() {
  const uint32_t index = tally_memory.take_words(sizeof(Tally) / sizeof(uint64_t));
  if (index == 0) {
    report_shortage(Shortage::kAccesses);
    return 0;
  }
  Tally& tally = tally_at(index);
  tally.thread = this_thread.serial;
  tally.origin = index;
  std::atomic<uint32_t>& newest = tally_segment().newest_tally;
  tally.older_tally = newest;
  while (!newest.compare_exchange_weak(tally.older_tally, index)) {
  }
  return index;
}

void forget_threads_tallies() { borrowed.table.clear(); }

void count_block(const void* block, uint64_t size, uint32_t tally) {
  if (tally == 0) return;
  Tally& site = tally_at(tally);
  const bool is_small = size <= kLargestAutomaticHistogramBytes;
  if (!std::exchange(site.has_blocks, true) && is_small) site.histogram_bytes = size;
  if (site.histogram_bytes != size && site.histogram_bytes != 0 && site.histogram_requests == 0) {
    site.has_mixed_sizes = true;
  }
  count_block_again(
      block, {tally, size, is_small && site.histogram_bytes == size && !site.has_mixed_sizes});
}

void count_block_again(const void* block, const CountedBlock& counted) {
  if (tally_at(counted.tally).is_incomplete) return;
  if (!shadow_map.add_block({address_of(block), address_of(block) + counted.size}, counted.tally,
                            counted.has_histogram)) {
    give_up_on(counted.tally);
  }
}

CountedBlock stop_counting_block(const void* block) {
  const Shadow shadow = shadow_map.at(address_of(block));
  const uint64_t size = shadow_map.remove_block(address_of(block));
  return {size != 0 ? shadow.tally : 0, size, shadow.has_histogram != 0};
}

// As in DHAT, the kept bytes count as read and written, and the histogram is given up.
void count_moved_block(const void* block, uint64_t size, const CountedBlock& before) {
  if (before.has_histogram) tally_at(before.tally).has_mixed_sizes = true;
  count_block_again(block, {before.tally, size, false});
  count_read(block, std::min(size, before.size));
  count_write(block, std::min(size, before.size));
}

void count_read(const void* address, size_t size) {
  count_access<&Tally::read_bytes>(address, size);
}

void count_write(const void* address, size_t size) {
  count_access<&Tally::written_bytes>(address, size);
}

void start_histogram(uint64_t address) {
  if (!process.counts_accesses) return refuse(Refusal::kNoAccessCounts);
  const std::optional<Range<uint64_t>> block = shadow_map.block_around(address);
  if (!block) return refuse(Refusal::kNoSuchBlock);
  if (block->size() <= kLargestAutomaticHistogramBytes) return;
  if (block->size() > kLargestHistogramBytes) return refuse(Refusal::kTooLarge);
  const Shadow shadow = shadow_map.at(address);
  Tally& site = tally_at(shadow.tally);
  if (site.histogram_bytes != 0 && site.histogram_bytes != block->size()) {
    return refuse(Refusal::kOtherSize);
  }
  if (shadow.has_histogram) {
    if (site.histogram_requests == 1) restart_histograms(shadow.tally);
    return;
  }
  ++site.histogram_requests;
  site.histogram_bytes = block->size();
  if (!shadow_map.add_block(*block, shadow.tally, true)) give_up_on(shadow.tally);
}

// Called by the constructor of each binary from `sonde cc`, so never by two threads at once.
SONDE_EXPORT(void, sonde_connect_access_hooks, AccessHooks* hooks) {
  static PathBuffer path_buffer;
  if (!process.counts_heap || (!process.counts_accesses && !start_counting_accesses())) return;
  *hooks = {count_read, count_write};
  if (const auto object = LoadedObject::holding(address_of(hooks))) {
    report_text(Message::kLoaded, true, object->path(path_buffer));
  }
}

}  // namespace sonde::agent
