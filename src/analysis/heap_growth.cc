#include "analysis/heap_growth.h"

#include <algorithm>

#include "base/clock.h"

namespace sonde {
namespace {

constexpr size_t kPoints = Growth::kPointCount;
using Points = std::array<int64_t, kPoints>;

// What is live at the last points may be about to be freed, so they only confirm the earlier ones.
constexpr size_t kLastSure = kPoints - 4;
constexpr size_t kWarmedUp = kPoints / 4;
constexpr size_t kMiddle = kPoints / 2;

Points live_bytes_at_points(std::span<const LiveChange> changes, int64_t start_ns,
                            int64_t step_ns) {
  Points points{};
  int64_t bytes = 0;
  auto next = changes.begin();
  for (size_t i = 0; i < kPoints; ++i) {
    for (; next != changes.end() && next->time_ns - start_ns <= step_ns * int64_t(i); ++next) {
      bytes = saturating_sum(bytes, next->bytes);
    }
    points[i] = std::max<int64_t>(bytes, 0);
  }
  return points;
}

// A leak may be rare, or sampled, or a table that doubles. So it has stopped only if it has been
// quiet for much longer than it was between its rises.
bool is_still_rising(std::span<const size_t> rises) {
  constexpr size_t kFewestRises = 3;
  if (rises.size() < kFewestRises) return false;
  const size_t mean_gap = (rises.back() - rises.front()) / (rises.size() - 1);
  const size_t last_gap = rises.back() - rises[rises.size() - 2];
  return kLastSure - rises.back() <= std::max<size_t>(3 * std::max(mean_gap, last_gap), 4);
}

}  // namespace

Growth find_growth(std::span<const LiveChange> changes, Range<int64_t> time_ns) {
  const int64_t step_ns = std::max<int64_t>((time_ns.end - time_ns.begin) / int64_t{kPoints}, 1);
  Growth growth{live_bytes_at_points(changes, time_ns.begin, step_ns)};
  // The least that is live from each point on.
  Points kept = growth.live_bytes;
  for (size_t i = kPoints - 1; i-- > 0;) kept[i] = std::min(kept[i], kept[i + 1]);
  std::vector<size_t> rises;
  int64_t swing_bytes = 0;
  for (size_t i = 1; i <= kLastSure; ++i) {
    if (kept[i] > kept[i - 1]) rises.push_back(i);
    swing_bytes = std::max(swing_bytes, growth.live_bytes[i] - kept[i]);
  }
  if (rises.empty()) return growth;
  const int64_t late_bytes = kept[kLastSure] - kept[kMiddle];
  const int64_t warm_bytes = kept[kLastSure] - kept[kWarmedUp];
  growth.kept_bytes = kept.back();
  growth.late_bytes = late_bytes;
  const double late_seconds = static_cast<double>(step_ns) * (kLastSure - kMiddle) / kNsPerSecond;
  growth.bytes_per_second =
      static_cast<int64_t>(std::min(static_cast<double>(late_bytes) / late_seconds, 1e18));
  // A level that swings, as a sampled one does, may happen to end on a high.
  const int64_t chance_rise_bytes =
      std::max(kept.back() / 10, 3 * std::min(swing_bytes, kept.back() / 12));
  // A steady leak has three fifths of its bytes since the warm-up in the second half.
  if (is_still_rising(rises) && late_bytes > warm_bytes / 4 && warm_bytes / 2 > swing_bytes &&
      late_bytes > kept[kLastSure] / 50) {
    growth.trend = Growth::Trend::kGrowing;
  } else if (kept[kLastSure - 4] >= kept.back() - chance_rise_bytes) {
    growth.trend = Growth::Trend::kLevelled;
  }
  return growth;
}

Range<int64_t> time_of_heap(const Profile& profile, const Filter& filter) {
  Range<int64_t> time_ns{INT64_MAX, 0};
  for (const ThreadId id : choose_threads(profile, filter)) {
    const Lifetime& lifetime = profile.processes[profile.threads[id].process].lifetime;
    if (profile.threads[id].heap_sites.empty()) continue;
    time_ns.begin = std::min(time_ns.begin, lifetime.start_ns);
    time_ns.end = std::max(time_ns.end, lifetime.end_ns.value_or(profile.recording.duration_ns));
  }
  return time_ns.begin < time_ns.end ? time_ns : Range<int64_t>{};
}

std::optional<int64_t> resident_growth_bytes(const Profile& profile, Range<int64_t> time_ns) {
  std::optional<int64_t> growth;
  for (const Process& process : profile.processes) {
    const std::vector<MemoryPoint>& points = process.memory;
    if (points.empty()) continue;
    const auto bytes_at = [&](int64_t at_ns) {
      const auto after = std::ranges::upper_bound(points, at_ns, {}, &MemoryPoint::time_ns);
      return (after == points.begin() ? after : after - 1)->bytes[kAnonymousMemory];
    };
    growth = saturating_sum(growth.value_or(0), bytes_at(time_ns.end) - bytes_at(time_ns.begin));
  }
  return growth;
}

}  // namespace sonde
