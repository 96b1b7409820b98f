#pragma once

#include "base/text.h"

namespace sonde {

// A pair that is not hex gives 0. Abseil's has no form that Debian 12 and 13 both accept.
inline std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (size_t at = 0; at + 2 <= hex.size(); at += 2) {
    bytes += static_cast<char>(parse_integer<uint8_t>(hex.substr(at, 2), 16).value_or(0));
  }
  return bytes;
}

}  // namespace sonde
