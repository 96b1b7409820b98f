#pragma once

#include <array>
#include <string_view>

// What the writer and the reader of profile files agree on. docs/profile-format.md describes it.

namespace sonde {

inline constexpr int kFirefoxFormatVersion = 62;
inline constexpr int kSondeFormatVersion = 3;

struct CategoryStyle {
  std::string_view name;
  std::string_view color;
};
// In the order of Category. The viewer takes the grey one as its default.
inline constexpr std::array kCategoryStyles = std::to_array<CategoryStyle>({
    {"Other", "grey"},
    {"User", "yellow"},
    {"Kernel", "orange"},
    {"JIT", "green"},
    {"Interpreter", "magenta"},
    {"Wasm", "blue"},
    {"Python", "lightblue"},
    {"Waiting", "red"},
    {"Idle", "transparent"},
});

inline constexpr std::string_view kTextMarkerType = "Text";
inline constexpr std::string_view kEventMarkerType = "SampledEvent";
inline constexpr std::string_view kStateMarkerType = "ThreadState";

}  // namespace sonde
