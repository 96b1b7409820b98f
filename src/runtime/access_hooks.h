#pragma once

#include <cstddef>

namespace sonde {

// Where the accesses of one binary go.
struct AccessHooks {
  void (*read)(const void* address, size_t size);
  void (*write)(const void* address, size_t size);
};

// The agent's `void (AccessHooks*)`, which points them at its counters. Programs keep this
// runtime for good, so neither the name nor the struct may change.
inline constexpr const char* kConnectFunctionName = "sonde_connect_access_hooks";

}  // namespace sonde
