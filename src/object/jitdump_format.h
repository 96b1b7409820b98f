#pragma once

#include <cstdint>

// The framing of a jitdump, as perf's jitdump-specification.txt gives it.

namespace sonde::jitdump {

inline constexpr uint32_t kMagic = 0x4a695444;

enum RecordType : uint32_t { kCodeLoad, kCodeMove, kDebugInfo, kCodeClose, kUnwindingInfo };

struct RecordHeader {
  uint32_t type;
  uint32_t size_bytes;  // with this header
  int64_t clock_ns;
};

}  // namespace sonde::jitdump
