#include "agent/tally_memory.h"

#include <sys/shm.h>

#include <algorithm>
#include <bit>

#include "agent/address_space.h"
#include "agent/process.h"

namespace sonde::agent {

long TallyMemory::create_segment() {
  static_assert(kFirstViewBytes << (kViewCount - 1) == kLargestTallySegmentBytes);
  for (size_t index = 0; index < kViewCount; ++index) {
    give_back_array(views_[index].exchange(nullptr), (kFirstViewBytes << index) / sizeof(uint64_t));
  }
  longest_view_ = nullptr;
  segment_.detach();

  // The views of a larger one would not fit the allowance.
  const uint64_t wanted_bytes =
      has_memory_limit() ? process.allowance_bytes / 2 : kLargestTallySegmentBytes;
  segment_bytes_ =
      std::bit_floor(std::clamp(std::min(wanted_bytes, process.channel->most_tally_bytes),
                                kFirstViewBytes, kLargestTallySegmentBytes));
  const long id = system_call(SYS_shmget, IPC_PRIVATE, segment_bytes_, SHM_NORESERVE | 0600);
  if (id < 0) return -1;
  const bool is_attached = segment_.attach(id, segment_bytes_);
  system_call(SYS_shmctl, id, IPC_RMID, nullptr);
  return is_attached && map_view_reaching(kFirstViewBytes) ? id : -1;
}

uint32_t TallyMemory::take_words(uint64_t count) {
  constexpr uint64_t kLineWords = kCacheLineBytes / sizeof(uint64_t);
  count = (count + kLineWords - 1) & -kLineWords;
  std::atomic<uint64_t>& used_words = reinterpret_cast<TallySegment*>(words())->used_words;
  uint64_t used = used_words;
  do {
    if (!map_view_reaching((kLineWords + used + count) * sizeof(uint64_t))) return 0;
  } while (!used_words.compare_exchange_weak(used, used + count));
  return kLineWords + used;
}

// It takes no lock, since a signal handler may count accesses too.
bool TallyMemory::map_view_reaching(uint64_t end_bytes) {
  if (end_bytes > segment_bytes_) return false;
  const size_t index = std::bit_width((end_bytes - 1) / kFirstViewBytes);
  const uint64_t view_bytes = kFirstViewBytes << index;
  if (!views_[index]) {
    if (!grant(view_bytes, index == 0 ? Need::kVital : Need::kTable)) return false;
    auto* view = static_cast<uint64_t*>(segment_.map_part(0, view_bytes));
    if (!view) {
      end_grant(view_bytes);
      return false;
    }
    if (uint64_t* none = nullptr; !views_[index].compare_exchange_strong(none, view)) {
      give_back_array(view, view_bytes / sizeof(uint64_t));
    }
  }
  // Another thread may have published a longer one meanwhile.
  const auto long_enough = std::span(views_).subspan(index);
  for (uint64_t* published = longest_view_;;) {
    const auto is_published = [&](const uint64_t* view) { return view && view == published; };
    if (std::ranges::any_of(long_enough, is_published) ||
        longest_view_.compare_exchange_weak(published, views_[index])) {
      return true;
    }
  }
}

}  // namespace sonde::agent
