#include "report/short_names.h"

#include <algorithm>

#include "analysis/function_names.h"

namespace sonde {

std::string brief_name(std::string_view name, size_t width) {
  return shorten_name(name_across_builds(name), width);
}

std::string name_call(std::string_view outer, std::string_view inner, size_t width,
                      bool is_direct) {
  const std::string_view arrow = is_direct ? " > " : " > ... > ";
  constexpr size_t kLeastWidthForTwo = 30;
  outer = name_across_builds(outer);
  inner = name_across_builds(inner);
  if (outer.empty()) return shorten_name(inner, width);
  const bool is_cramped =
      width < kLeastWidthForTwo && outer.size() + arrow.size() + inner.size() > width;
  if (inner.empty() || inner == outer || is_cramped) return shorten_name(outer, width);
  // Each has half of the room, and what the other leaves of its half.
  const size_t room = width - arrow.size();
  const std::string first = shorten_name(outer, room - shorten_name(inner, room / 2).size());
  return first + std::string(arrow) + shorten_name(inner, room - first.size());
}

std::string shorten_place(std::string_view place, size_t width) {
  constexpr size_t kLeastFileWidth = 8;
  const std::string_view line = place.substr(std::min(place.rfind(':'), place.size()));
  place.remove_suffix(line.size());
  return cut_to_fit(place, std::max(width, kLeastFileWidth + line.size()) - line.size())
      .append(line);
}

}  // namespace sonde
