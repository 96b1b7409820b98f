#pragma once

#include <cstdlib>
#include <string_view>

namespace sonde {

// Empty if it is not set.
inline std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace sonde
