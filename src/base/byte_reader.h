#pragma once

#include "base/bytes.h"

namespace sonde {

[[noreturn]] void throw_overrun(uint64_t wanted_bytes, size_t remaining_bytes);

enum class OnOverrun { kThrow, kFlag };

// A cursor over untrusted little-endian bytes. No read leaves the span.
template <OnOverrun kPolicy>
class BasicByteReader {
 public:
  explicit BasicByteReader(Bytes bytes) : bytes_(bytes) {}

  bool ok() const { return ok_; }
  bool at_end() const { return position_ == bytes_.size(); }
  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }

  Bytes take(uint64_t size) {
    if (size > remaining()) [[unlikely]] {
      overrun(size);
      return {};
    }
    position_ += size;
    return bytes_.subspan(position_ - size, size);
  }
  Bytes take_array(uint64_t count, size_t element_bytes) {
    uint64_t size = 0;
    return take(__builtin_mul_overflow(count, element_bytes, &size) ? UINT64_MAX : size);
  }
  Bytes take_rest() { return take(remaining()); }
  void skip(uint64_t size) { take(size); }
  void seek(uint64_t position) {
    position_ = 0;
    skip(position);
  }

  template <class T>
  T read() {
    const Bytes bytes = take(sizeof(T));
    return bytes.empty() ? T{} : load_unaligned<T>(bytes.data());
  }
  uint8_t u8() { return read<uint8_t>(); }
  uint16_t u16() { return read<uint16_t>(); }
  uint32_t u32() { return read<uint32_t>(); }
  uint64_t u64() { return read<uint64_t>(); }
  int32_t i32() { return read<int32_t>(); }

  uint64_t uleb128() { return leb128(false); }
  int64_t sleb128() { return static_cast<int64_t>(leb128(true)); }

  std::string_view c_string() {
    const std::string_view text = text_before_nul(bytes_.subspan(position_));
    skip(text.size() + 1);
    return text;
  }

 private:
  void overrun(uint64_t wanted_bytes) {
    if constexpr (kPolicy == OnOverrun::kThrow) throw_overrun(wanted_bytes, remaining());
    ok_ = false;
    position_ = bytes_.size();
  }

  uint64_t leb128(bool is_signed) {
    uint64_t value = 0;
    size_t shift = 0;
    uint8_t byte = 0;
    do {
      byte = u8();
      if (shift < 64) value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
    } while (byte & 0x80);
    if (is_signed && shift < 64 && (byte & 0x40)) value |= UINT64_MAX << shift;
    return value;
  }

  Bytes bytes_;
  size_t position_ = 0;
  bool ok_ = true;
};

// Throws Error, so that a parser reads like the format's specification.
using ByteReader = BasicByteReader<OnOverrun::kThrow>;
// For code that may neither throw nor allocate: yields zeros past the end, and `ok()` turns false.
using QuietByteReader = BasicByteReader<OnOverrun::kFlag>;

}  // namespace sonde
