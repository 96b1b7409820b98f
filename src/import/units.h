#pragma once

#include <optional>
#include <string_view>

#include "base/clock.h"

namespace sonde {

// For the name of a unit in another tool's file. None if it is no time.
inline std::optional<int64_t> ns_per_unit(std::string_view unit) {
  if (unit.size() > 3 && unit.ends_with('s')) unit.remove_suffix(1);
  if (unit == "nanosecond" || unit == "ns") return 1;
  if (unit == "microsecond" || unit == "us") return kNsPerUs;
  if (unit == "millisecond" || unit == "ms") return kNsPerMs;
  if (unit == "second" || unit == "sec" || unit == "s") return kNsPerSecond;
  return std::nullopt;
}

}  // namespace sonde
