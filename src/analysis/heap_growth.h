#pragma once

#include <array>
#include <span>

#include "analysis/selection.h"

namespace sonde {

// The live bytes of a site over time, and what their shape says.
struct Growth {
  enum class Trend : uint8_t { kNone, kGrowing, kLevelled };
  static constexpr size_t kPointCount = 32;

  // At the start of each of as many equal steps. What a program frees as it ends comes after them.
  std::array<int64_t, kPointCount> live_bytes{};
  Trend trend = Trend::kNone;
  int64_t kept_bytes = 0;        // what it gained and never gave back
  int64_t late_bytes = 0;        // of that, in the second half
  int64_t bytes_per_second = 0;  // meanwhile
};

Growth find_growth(std::span<const LiveChange> changes, Range<int64_t> time_ns);

// While any of the threads that pass the filter had a heap.
Range<int64_t> time_of_heap(const Profile& profile, const Filter& filter);

// By how much the anonymous resident memory of all processes rose in that time, if it was read.
std::optional<int64_t> resident_growth_bytes(const Profile& profile, Range<int64_t> time_ns);

}  // namespace sonde
