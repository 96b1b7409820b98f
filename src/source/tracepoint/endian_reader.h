#pragma once

#include "base/byte_reader.h"

namespace sonde {

// `bytes` has at most 8.
inline uint64_t load_number(Bytes bytes, bool is_big_endian) {
  uint64_t value = 0;
  if (!is_big_endian) {
    if (bytes.size() == sizeof(uint16_t)) return load_unaligned<uint16_t>(bytes.data());
    if (bytes.size() == sizeof(uint32_t)) return load_unaligned<uint32_t>(bytes.data());
    if (bytes.size() == sizeof(uint64_t)) return load_unaligned<uint64_t>(bytes.data());
  }
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | bytes[is_big_endian ? i : bytes.size() - 1 - i];
  }
  return value;
}

// A trace has the byte order of the machine that made it. Throws past the end.
class EndianReader : private ByteReader {
 public:
  EndianReader(Bytes bytes, bool is_big_endian)
      : ByteReader(bytes), is_big_endian_(is_big_endian) {}

  using ByteReader::c_string, ByteReader::skip, ByteReader::take, ByteReader::take_rest;
  using ByteReader::position, ByteReader::remaining, ByteReader::seek;

  bool is_big_endian() const { return is_big_endian_; }
  uint64_t number(size_t size) { return load_number(take(size), is_big_endian_); }
  uint16_t u16() { return number(2); }
  uint32_t u32() { return number(4); }
  uint64_t u64() { return number(8); }

 private:
  bool is_big_endian_;
};

}  // namespace sonde
