#include "base/line_reader.h"

#include "base/error.h"

namespace sonde {

std::optional<std::string_view> LineReader::next_after_reading() {
  constexpr size_t kPieceBytes = 256 * kKiB;  // it stays in the cache
  size_t size = rest_.size();
  std::memmove(buffer_.data(), rest_.data(), size);
  for (; size <= kLongestLineBytes;) {
    if (buffer_.size() <= size + kPieceBytes) buffer_.resize(2 * size + kPieceBytes + 1);
    const size_t count = input_.read({reinterpret_cast<uint8_t*>(&buffer_[size]), kPieceBytes});
    rest_ = {buffer_.data(), size + count};
    if (rest_.empty()) return std::nullopt;
    if (count == 0) {
      is_unfinished_ = true;
      rest_ = {buffer_.data(), size + 1};
      return take_line(size);
    }
    if (const size_t end = rest_.find('\n', size); end != std::string_view::npos) {
      return take_line(end);
    }
    size += count;
  }
  fail("line {} is longer than the limit of {} MiB", number_ + 1, kLongestLineBytes / kMiB);
}

}  // namespace sonde
