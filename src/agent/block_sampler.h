#pragma once

#include "agent/process.h"

// Picks the blocks of `heap --sample`, as base/heap_sampling.h describes. The two tests that let
// nearly every call pass are all that the program pays. They are false when all blocks count.

namespace sonde::agent {

inline constexpr size_t kSampleFilterSize = 1 << 16;
inline constexpr uint8_t kNoSampleHere = UINT8_MAX;

// By a hash of the address: less than kNoSampleHere if a sampled block may be there.
extern constinit std::array<uint8_t, kSampleFilterSize> sample_filter;

// Neighbours share a place, so that the filter takes little of the program's cache.
inline size_t sample_filter_index(const void* block) {
  return (address_of(block) >> 7 ^ address_of(block) >> 23) % kSampleFilterSize;
}

[[gnu::always_inline]] inline bool skips_allocation(size_t size) {
  const uint64_t left = this_thread.bytes_to_sample & process.sampling_mask;
  if (size >= left) [[unlikely]] {
    return false;
  }
  this_thread.bytes_to_sample = left - size;
  return true;
}

// The loader's frees are never skipped: they tell us that code was unloaded.
[[gnu::always_inline]] inline bool skips_free(const void* block) {
  const uint8_t mark =
      __atomic_load_n(&sample_filter[sample_filter_index(block)], __ATOMIC_RELAXED);
  const uint64_t caller_pc = address_of(__builtin_return_address(0));
  return __builtin_expect(
      mark == kNoSampleHere && caller_pc - process.loader_code.begin >= process.loader_bytes, true);
}

// 0 for every block. False without memory.
bool start_sampling(uint64_t mean_bytes);
// Gives back the memory that the samples have taken.
void forget_samples();

// For an allocation that was not skipped, also one that is not counted: its bytes are used up.
bool is_next_sample(size_t size);
void remember_sample(const void* block);
// False if it was none.
bool forget_sample(const void* block);

}  // namespace sonde::agent
