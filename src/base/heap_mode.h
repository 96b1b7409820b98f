#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sonde {

// What a heap profile counts: allocations, calls of memcpy and its kin, or the program's own
// events.
enum class HeapMode : uint8_t { kHeap, kCopy, kAdHoc };

// As DHAT spells them.
inline constexpr std::array<std::string_view, 3> kHeapModeNames = {"heap", "copy", "ad-hoc"};

constexpr std::string_view name_of(HeapMode mode) {
  return kHeapModeNames[static_cast<size_t>(mode)];
}

// What the agent is to count.
struct HeapRequest {
  HeapMode mode = HeapMode::kHeap;
  bool reads_interpreters = true;
  bool is_attached = false;
  int64_t sample_bytes = 0;  // 0 for every block
};

}  // namespace sonde
