#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

// What Abseil lacks, or has only for absl::string_view, which Debian builds as a type of its own.

namespace sonde {

// The whole of `text` as an integer. Base 16 allows a leading "0x".
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  if (base == 16 && (text.starts_with("0x") || text.starts_with("0X"))) text.remove_prefix(2);
  Integer value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

std::string_view trim(std::string_view text);
// Removes the first blank-separated word from `text` and returns it.
std::string_view take_word(std::string_view& text);
// Removes the text up to and including `separator` and returns it without the separator.
std::string_view take_until(std::string_view& text, char separator);
bool contains(std::string_view text, std::string_view part);
// Whether it has bytes that no text has.
bool is_binary(std::string_view content);
// Whether `word` has characters, and only these.
bool is_all_of(std::string_view word, std::string_view characters);
// Removes ":NUMBER" from the end.
std::optional<uint32_t> take_last_number(std::string_view& text);
// Where the group in parentheses starts that ends `text`, after a blank. It may hold others.
size_t start_of_last_group(std::string_view text);

// Calls `visit` with each line that is not blank, trimmed. A byte-order mark and CRLF are fine.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  while (!text.empty()) {
    const std::string_view line = trim(take_until(text, '\n'));
    if (!line.empty()) visit(line);
  }
}

std::string_view base_name(std::string_view path);
// "." for a bare file name.
std::string directory_name(std::string_view path);

std::string to_hex(Bytes bytes);

// `byte_count` bytes that cannot be guessed.
std::string random_hex(size_t byte_count);
// For a URL. Letters, digits, "-._~" and the characters in `kept` stay.
std::string percent_encode(std::string_view text, std::string_view kept = {});
// For a command that we suggest.
std::string quoted_for_shell(const std::string& path);

// Each byte that is not part of valid UTF-8 becomes U+FFFD.
std::string repair_utf8(std::string_view text);
// Valid UTF-8 without control characters: safe for a terminal, and for one line of a file.
std::string printable(std::string_view text);

}  // namespace sonde
