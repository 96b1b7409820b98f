#pragma once

#include <vector>

#include "base/byte_reader.h"

namespace sonde::jvm {

// HotSpot packs numbers in 1 to 5 bytes, of which a small one is the last.
class CompressedReader {
 public:
  // From Java 20 on, no byte is 0.
  CompressedReader(std::string_view bytes, int java_version)
      : reader_(as_bytes(bytes)), excluded_(java_version >= 20 ? 1 : 0) {}

  void seek(uint64_t offset) { reader_.seek(offset); }
  uint8_t byte() { return reader_.u8(); }
  uint32_t number() {
    constexpr uint32_t kLowestLeadingByte = 192;
    uint32_t sum = 0;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
      const uint32_t next = reader_.u8();
      if (next < excluded_) return 0;
      sum += (next - excluded_) << shift;
      if (next < kLowestLeadingByte) break;
    }
    return sum;
  }
  // Modulo 2^32.
  uint32_t signed_number() {
    const uint32_t value = number();
    return (value >> 1) ^ -(value & 1);
  }

 private:
  QuietByteReader reader_;
  uint32_t excluded_;
};

}  // namespace sonde::jvm
