#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace sonde {

// Merges rings that are read in turn into one stream in time order.
//
// Whatever a ring yields after a read was written after that read, and so after everything that
// had been seen by then on any ring. An item is therefore released once every other ring has been
// read since it was. Equal times keep their order of arrival.
//
// `Item` should be small: it is moved while sorting.
template <class Item>
class Sorter {
 public:
  explicit Sorter(size_t ring_count) : latest_seen_at_read_ns_(ring_count, kNever) {}

  void push(int64_t time_ns, Item item) {
    pending_.push_back({time_ns, item});
    latest_seen_ns_ = std::max(latest_seen_ns_, time_ns);
  }

  // Call after pushing all that one read of `ring` gave, even if that was nothing.
  void finish_read(size_t ring) { latest_seen_at_read_ns_[ring] = latest_seen_ns_; }

  // Nothing earlier than this can still arrive.
  int64_t horizon_ns() const { return std::ranges::min(latest_seen_at_read_ns_); }

  // Passes each item with a time up to `limit_ns` to `consume`.
  template <class Consume>
  void release_until(int64_t limit_ns, Consume consume) {
    const auto unsorted = pending_.begin() + sorted_count_;
    std::ranges::stable_sort(unsorted, pending_.end(), {}, &Entry::time_ns);
    std::ranges::inplace_merge(pending_, unsorted, {}, &Entry::time_ns);
    const auto end = std::ranges::upper_bound(pending_, limit_ns, {}, &Entry::time_ns);
    for (auto entry = pending_.begin(); entry != end; ++entry) consume(entry->item);
    pending_.erase(pending_.begin(), end);
    sorted_count_ = pending_.size();
  }

 private:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::min();

  struct Entry {
    int64_t time_ns;
    Item item;
  };

  std::vector<Entry> pending_;
  size_t sorted_count_ = 0;
  int64_t latest_seen_ns_ = kNever;
  std::vector<int64_t> latest_seen_at_read_ns_;
};

}  // namespace sonde
