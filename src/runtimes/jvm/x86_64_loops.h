#pragma once

#include <string_view>

#include "runtimes/process_memory.h"

namespace sonde::jvm {

inline constexpr size_t kLoopEndBytes = 32;

// If `code` starts with a poll for a safepoint that ends a loop, how far back the loop begins.
inline uint64_t bytes_of_loop_before(std::string_view code) {
  if (!code.starts_with("\x41\x85") && !code.starts_with("\x85")) return 0;  // test eax, [register]
  for (size_t at = 2; at + 2 <= code.size(); ++at) {
    const auto opcode = field_at<uint8_t>(code, at);
    const bool is_near = opcode == 0x0f && field_at<uint8_t>(code, at + 1) >> 4 == 8;
    if (!is_near && opcode >> 4 != 7) continue;
    const int64_t target = is_near ? int64_t(at) + 6 + field_at<int32_t>(code, at + 2)
                                   : int64_t(at) + 2 + field_at<int8_t>(code, at + 1);
    if (target < 0) return -target;
  }
  return 0;
}

}  // namespace sonde::jvm
