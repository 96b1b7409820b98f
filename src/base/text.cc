#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace sonde {
namespace {

constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

// The length of the valid UTF-8 sequence that starts `text`, or 0.
size_t utf8_sequence_size(Bytes text) {
  const uint8_t lead = text[0];
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < size) return 0;
  // These bounds rule out overlong forms, surrogates and values past U+10FFFF.
  const uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (text[1] < low || text[1] > high) return 0;
  for (size_t i = 2; i < size; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
  }
  return size;
}

bool starts_with_control(Bytes valid_utf8) {
  const uint8_t lead = valid_utf8[0];
  return lead < 0x20 || lead == 0x7f || (lead == 0xc2 && valid_utf8[1] < 0xa0);
}

std::string replace_bad_characters(std::string_view text, bool replace_controls) {
  std::string result;
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const Bytes rest = as_bytes(text).subspan(at);
    const size_t size = utf8_sequence_size(rest);
    if (size != 0 && !(replace_controls && starts_with_control(rest))) {
      at += size;
      continue;
    }
    result.append(text, copied, at - copied).append(kReplacementCharacter);
    at += size == 0 ? 1 : size;
    copied = at;
  }
  return result.append(text, copied);
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view take_word(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  size_t size = 0;
  while (size < text.size() && !is_blank(text[size])) ++size;
  const std::string_view word = text.substr(0, size);
  text.remove_prefix(size);
  return word;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(head.size() == text.size() ? head.size() : head.size() + 1);
  return head;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_binary(std::string_view content) {
  return std::ranges::any_of(content, [](unsigned char byte) { return byte < '\t'; });
}

bool is_all_of(std::string_view word, std::string_view characters) {
  return !word.empty() && word.find_first_not_of(characters) == std::string_view::npos;
}

std::optional<uint32_t> take_last_number(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::optional<uint32_t> number = parse_integer<uint32_t>(text.substr(colon + 1));
  if (number) text = text.substr(0, colon);
  return number;
}

size_t start_of_last_group(std::string_view text) {
  size_t depth = 0;
  for (size_t at = text.size(); text.ends_with(')') && at-- > 1;) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) return text[at - 1] == ' ' ? at : std::string_view::npos;
  }
  return std::string_view::npos;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string directory_name(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string to_hex(Bytes bytes) { return absl::BytesToHexString(std::string(as_text(bytes))); }

std::string random_hex(size_t byte_count) {
  std::vector<uint8_t> bytes(byte_count);
  if (getentropy(bytes.data(), bytes.size()) != 0) fail("no random numbers: {}", errno_text());
  return to_hex(bytes);
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (absl::ascii_isalnum(byte) || contains("-._~", {&c, 1}) || contains(kept, {&c, 1})) {
      result += c;
    } else {
      result += fmt::format("%{:02X}", byte);
    }
  }
  return result;
}

std::string quoted_for_shell(const std::string& path) {
  if (percent_encode(path, "/+,:@") == path) return path;
  return "'" + absl::StrReplaceAll(path, {{"'", R"('\'')"}}) + "'";
}

std::string repair_utf8(std::string_view text) { return replace_bad_characters(text, false); }

std::string printable(std::string_view text) { return replace_bad_characters(text, true); }

}  // namespace sonde
