#pragma once

#include <span>
#include <string_view>

namespace sonde {

// Takes any bytes as far as a user's command would. Only an Error is a clean refusal.
struct FuzzTarget {
  std::string_view name;
  void (*read)(std::string_view input);
  bool is_text = false;

  // Returns false if the input was refused.
  bool run(std::string_view input) const;
};

std::span<const FuzzTarget> fuzz_targets();
// Null if there is none.
const FuzzTarget* find_fuzz_target(std::string_view name);

}  // namespace sonde
