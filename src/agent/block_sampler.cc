#include "agent/block_sampler.h"

#include <bit>

namespace sonde::agent {

constinit std::array<uint8_t, kSampleFilterSize> sample_filter{};

namespace {

// The live samples of one place in the filter.
struct Bucket {
  std::array<std::atomic<const void*>, 3> blocks;
  std::atomic<bool> has_overflowed;  // so that any block may be one
};

Bucket* buckets = nullptr;  // never unmapped, since a thread may always be about to look
uint64_t mean_gap_bytes = 0;

// SplitMix64. The clock keeps threads, and forked children, from drawing alike.
uint64_t draw_bits() {
  uint64_t bits = this_thread.random_state += 0x9e3779b97f4a7c15 + read_cycles();
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// From the exponential distribution, and at least 1. In integers, since floating point would set
// flags that the program may read.
uint64_t draw_gap_bytes() {
  constexpr int kFractionBits = 24;
  constexpr uint64_t kLn2 = 11'629'080;  // with as many bits of fraction
  const uint64_t bits = draw_bits() | 1;
  const int zero_count = std::countl_zero(bits);
  uint64_t mantissa = bits << zero_count >> 32;
  uint64_t fraction = 0;
  // Each squaring gives a bit of the logarithm.
  for (int bit = 0; bit < kFractionBits; ++bit) {
    mantissa = mantissa * mantissa >> 31;
    fraction = fraction << 1 | mantissa >> 32;
    mantissa >>= mantissa >> 32;
  }
  const uint64_t minus_log2 = (static_cast<uint64_t>(zero_count + 1) << kFractionBits) - fraction;
  return (mean_gap_bytes * (minus_log2 * kLn2 >> kFractionBits) >> kFractionBits) + 1;
}

void change_mark(size_t index, int8_t change) {
  __atomic_fetch_add(&sample_filter[index], change, __ATOMIC_RELAXED);
}

void fill_filter(uint8_t mark) {
  for (uint8_t& place : sample_filter) __atomic_store_n(&place, mark, __ATOMIC_RELAXED);
}

}  // namespace

bool start_sampling(uint64_t mean_bytes) {
  if (mean_bytes != 0 && !buckets) buckets = map_array<Bucket>(kSampleFilterSize);
  if (!buckets) return mean_bytes == 0;
  mean_gap_bytes = mean_bytes;
  fill_filter(mean_bytes != 0 ? kNoSampleHere : 0);
  process.sampling_mask = mean_bytes != 0 ? UINT64_MAX : 0;
  return true;
}

void forget_samples() {
  if (buckets) system_call(SYS_madvise, buckets, kSampleFilterSize * sizeof(Bucket), MADV_DONTNEED);
}

bool is_next_sample(size_t size) {
  if (this_thread.bytes_to_sample == 0) this_thread.bytes_to_sample = draw_gap_bytes();
  if (skips_allocation(size)) return false;
  this_thread.bytes_to_sample = draw_gap_bytes();
  return true;
}

void remember_sample(const void* block) {
  const size_t index = sample_filter_index(block);
  Bucket& bucket = buckets[index];
  for (std::atomic<const void*>& place : bucket.blocks) {
    const void* none = nullptr;
    if (place.compare_exchange_strong(none, block)) return change_mark(index, -1);
  }
  if (!bucket.has_overflowed.exchange(true)) change_mark(index, -1);
}

bool forget_sample(const void* block) {
  const size_t index = sample_filter_index(block);
  if (__atomic_load_n(&sample_filter[index], __ATOMIC_RELAXED) == kNoSampleHere) return false;
  for (std::atomic<const void*>& place : buckets[index].blocks) {
    if (place.load(std::memory_order_relaxed) != block) continue;
    place = nullptr;
    change_mark(index, 1);
    return true;
  }
  return buckets[index].has_overflowed;
}

}  // namespace sonde::agent
