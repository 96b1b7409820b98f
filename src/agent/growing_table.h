#pragma once

#include <algorithm>

#include "agent/address_space.h"
#include "base/hash_multiplier.h"

namespace sonde::agent {

// A hash table that takes its memory from the kernel. An `Entry` of zeros is empty; it has
// `hash()`, which is not 0 for any other, and `has_key_of(other)`.
template <class Entry>
class GrowingTable {
 public:
  size_t size() const { return size_; }

  // Null if there is none.
  const Entry* find(const Entry& key) const {
    const Entry* entry = slot_for(key);
    return entry->hash() != 0 ? entry : nullptr;
  }

  // Without memory to grow, it forgets the others. False if it has none even for this one.
  bool add(const Entry& entry, Need first_need = Need::kVital) {
    if (size_ * 2 >= mask_ && !grow(mask_ == 0 ? first_need : Need::kTable)) {
      if (mask_ == 0) return false;
      std::fill_n(entries_, mask_ + 1, Entry{});
      size_ = 0;
    }
    *slot_for(entry) = entry;
    ++size_;
    return true;
  }

  void clear() {
    if (entries_ != &no_entry) give_back_array(entries_, mask_ + 1);
    *this = {};
  }

 private:
  Entry* slot_for(const Entry& key) const {
    for (size_t at = key.hash() * kGoldenRatio >> 36;; ++at) {
      Entry& entry = entries_[at & mask_];
      if (entry.has_key_of(key) || entry.hash() == 0) return &entry;
    }
  }

  bool grow(Need need) {
    // Sparse while it is small, so that most look-ups take one probe.
    const size_t count = mask_ == 0 ? 512 : (mask_ + 1) * (mask_ < 32768 ? 4 : 2);
    GrowingTable larger;
    constexpr size_t kHugePageBytes = 2 << 20;
    const bool is_huge = count * sizeof(Entry) >= kHugePageBytes;
    // A page that is probed before it is written would fault twice.
    larger.entries_ = take_array<Entry>(count, need, is_huge ? 0 : MAP_POPULATE);
    if (!larger.entries_) return false;
    if (is_huge) system_call(SYS_madvise, larger.entries_, count * sizeof(Entry), MADV_HUGEPAGE);
    larger.mask_ = count - 1;
    larger.size_ = size_;
    for (const Entry& entry : std::span(entries_, mask_ + 1)) {
      if (entry.hash() != 0) *larger.slot_for(entry) = entry;
    }
    clear();
    *this = larger;
    return true;
  }

  static inline Entry no_entry{};

  Entry* entries_ = &no_entry;
  size_t mask_ = 0;
  size_t size_ = 0;
};

}  // namespace sonde::agent
