#pragma once

#include <cstring>
#include <optional>
#include <string>

#include "base/input_file.h"

namespace sonde {

// Reads a text of any size, one line at a time.
class LineReader {
 public:
  static constexpr size_t kLongestLineBytes = 64 * kMiB;

  explicit LineReader(InputFile& input) : input_(input), number_(input.skipped_line_count()) {}

  // Without its LF or CRLF, and valid until the next call. Throws if it is too long.
  std::optional<std::string_view> next() {
    const auto* end = static_cast<const char*>(std::memchr(rest_.data(), '\n', rest_.size()));
    return end ? take_line(end - rest_.data()) : next_after_reading();
  }
  // Of the latest line, from 1.
  size_t number() const { return number_; }
  // Whether the latest line has no line end, and so may have been cut short.
  bool is_unfinished() const { return is_unfinished_; }

 private:
  std::string_view take_line(size_t size) {
    std::string_view line(rest_.data(), size);
    rest_.remove_prefix(size + 1);
    ++number_;
    if (line.ends_with('\r')) line.remove_suffix(1);
    return line;
  }
  std::optional<std::string_view> next_after_reading();

  InputFile& input_;
  std::string buffer_;
  std::string_view rest_ = buffer_;
  size_t number_;
  bool is_unfinished_ = false;
};

}  // namespace sonde
