#include "source/heap/tally_reader.h"

#include <algorithm>
#include <map>
#include <vector>

#include "agent/channel.h"

namespace sonde {

bool read_tallies(SharedSegment& segment, uint64_t segment_bytes,
                  const std::function<void(const TallyEvent&)>& on_tally) {
  constexpr size_t kTallyWords = sizeof(Tally) / sizeof(uint64_t);
  const auto header = [&] { return static_cast<const TallySegment*>(segment.address()); };
  const uint64_t segment_words = segment_bytes / sizeof(uint64_t);
  // In this order, since a process that lives on may add more.
  uint64_t at = header()->newest_tally;
  const uint64_t word_count =
      std::min(std::min(header()->used_words.load(), segment_words) + 8, segment_words);
  if (!segment.map_only_first(word_count * sizeof(uint64_t))) return false;
  const auto* words = static_cast<const uint64_t*>(segment.address());

  // The count bounds the list, which the program could have tied in a loop.
  std::map<uint32_t, std::vector<Tally>> by_origin;
  for (uint64_t left = word_count / kTallyWords; left-- > 0 && at != 0;) {
    if (at + kTallyWords > word_count) break;
    const Tally tally = *reinterpret_cast<const Tally*>(words + at);
    by_origin[tally.origin].push_back(tally);
    at = tally.older_tally;
  }

  for (const auto& [index, tallies] : by_origin) {
    const auto origin = std::ranges::find(tallies, true, &Tally::has_blocks);
    if (origin == tallies.end() || origin->is_incomplete) continue;
    const bool has_histogram =
        !origin->has_mixed_sizes && origin->histogram_bytes <= kLargestHistogramBytes;
    std::vector<int64_t> histogram(has_histogram ? origin->histogram_bytes : 0);
    uint64_t read_bytes = 0;
    uint64_t written_bytes = 0;
    for (const Tally& tally : tallies) {
      read_bytes += tally.read_bytes;
      written_bytes += tally.written_bytes;
      if (tally.histogram == 0 || tally.histogram + histogram.size() > word_count) continue;
      uint64_t count = 0;
      for (size_t i = 0; i < histogram.size(); ++i) {
        count += words[tally.histogram + i];
        histogram[i] = static_cast<int64_t>((histogram[i] + count) & INT64_MAX);
      }
    }
    on_tally({index, static_cast<int64_t>(read_bytes & INT64_MAX),
              static_cast<int64_t>(written_bytes & INT64_MAX), histogram});
  }
  return true;
}

}  // namespace sonde
