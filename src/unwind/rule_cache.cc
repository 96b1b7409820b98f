#include "unwind/rule_cache.h"

#include <algorithm>

namespace sonde {
namespace {

template <class T>
std::span<T> as_array_of(Blob& memory) {
  return {reinterpret_cast<T*>(memory.writable().data()), memory.size() / sizeof(T)};
}

Rule find_and_compile(BinaryCfi& binary, ElfAddress address) {
  const std::optional<BinaryCfi::Match> match = binary.find(address);
  if (!match) return {};
  return compile_rule(*match->section, match->fde, address).value_or(Rule());
}

}  // namespace

RuleCache::RuleCache()
    : slot_memory_(Blob::zeroed(kSlotCount * sizeof(uint16_t))),
      entry_memory_(Blob::zeroed(kMostEntries * sizeof(Entry))),
      slots_(as_array_of<uint16_t>(slot_memory_)),
      entries_(as_array_of<Entry>(entry_memory_)) {}

const Rule& RuleCache::rule_for(BinaryCfi& binary, ElfAddress address) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const uint64_t key = address.value ^ (reinterpret_cast<uintptr_t>(&binary) << 16);
  if (entry_count_ == kMostEntries) {
    std::ranges::fill(slots_, 0);
    entry_count_ = 0;
  }
  size_t slot = key * kGoldenRatio >> (64 - kSlotBits);
  for (; slots_[slot] != 0; slot = (slot + 1) % kSlotCount) {
    const Entry& entry = entries_[slots_[slot] - 1];
    if (entry.address == address && entry.binary == &binary) return entry.rule;
  }
  Entry& entry = entries_[entry_count_++];
  entry = {&binary, address, find_and_compile(binary, address)};
  slots_[slot] = entry_count_;
  return entry.rule;
}

}  // namespace sonde
