#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// The frames of an interpreter, as bytes. The sampling agent writes them from a signal handler, so
// nothing here allocates. A `FrameListHead` is followed by entries, innermost first.

namespace sonde {

struct FrameListHead {
  uint64_t eval_function = 0;  // the address of the native function that runs the frames
  bool is_whole = false;
};

// One without a name is a mark: all frames since the last mark are run by one native call, whose
// own stack frame holds `stack_address`. That is 0 if only their number is known.
struct FrameListEntry {
  static constexpr uint16_t kSameFile = UINT16_MAX;

  uint64_t stack_address = 0;
  uint32_t line = 0;
  uint16_t name_bytes = 0;  // the name and the file follow, in UTF-8
  uint16_t file_bytes = 0;  // or kSameFile, as in the frame before
};

// Fills a buffer, and remembers if it has had to drop something.
class ByteWriter {
 public:
  explicit ByteWriter(std::span<char> buffer) : buffer_(buffer) {}

  size_t size() const { return size_; }
  bool has_overflowed() const { return has_overflowed_; }
  void cut_to(size_t size) { size_ = size; }

  void add(std::string_view bytes) {
    has_overflowed_ |= bytes.size() > buffer_.size() - size_;
    size_ += bytes.copy(buffer_.data() + size_, buffer_.size() - size_);
  }
  template <class Fields>
  void add_fields(const Fields& fields) {
    add({reinterpret_cast<const char*>(&fields), sizeof fields});
  }
  // Over what was added at `offset`.
  template <class Fields>
  void replace_fields(size_t offset, const Fields& fields) {
    ByteWriter(buffer_.subspan(offset)).add_fields(fields);
  }

 private:
  std::span<char> buffer_;
  size_t size_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace sonde
