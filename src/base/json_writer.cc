#include "base/json_writer.h"

#include "base/clock.h"
#include "base/text.h"

namespace sonde {

void JsonWriter::finish() {
  buffer_ += '\n';
  out_.write(buffer_);
  buffer_.clear();
}

void JsonWriter::literal(std::string_view json) {
  if (buffer_.size() >= 64 * kKiB) {
    out_.write(buffer_);
    buffer_.clear();
  }
  if (needs_comma_) buffer_ += ',';
  buffer_ += json;
  needs_comma_ = true;
}

void JsonWriter::open(char bracket) {
  literal({&bracket, 1});
  needs_comma_ = false;
}

void JsonWriter::close(char bracket) {
  buffer_ += bracket;
  needs_comma_ = true;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  buffer_ += ':';
  needs_comma_ = false;
  return *this;
}

void JsonWriter::value(std::string_view text) {
  literal("\"");
  const std::string valid = repair_utf8(text);
  for (size_t at = 0; at < valid.size(); ++at) {
    // JSON allows U+007F to U+009F as they are, but a terminal may act on them.
    const bool is_high_control = as_bytes(valid)[at] == 0xc2 && as_bytes(valid)[at + 1] < 0xa0;
    if (is_high_control) ++at;
    const char c = valid[at];
    const auto byte = static_cast<uint8_t>(c);
    if (byte < 0x20 || byte == 0x7f || is_high_control) {
      buffer_ += "\\u00" + to_hex({&byte, 1});
      continue;
    }
    if (c == '"' || c == '\\') buffer_ += '\\';
    buffer_ += c;
  }
  buffer_ += '"';
}

void JsonWriter::value(JsonMilliseconds time) {
  char text[32];
  char* end = text;
  auto magnitude_ns = static_cast<uint64_t>(time.ns);
  if (time.ns < 0) {
    *end++ = '-';
    magnitude_ns = -magnitude_ns;
  }
  end = std::to_chars(end, end + 20, magnitude_ns / kNsPerMs).ptr;
  uint64_t fraction = magnitude_ns % kNsPerMs;
  if (fraction != 0) *end++ = '.';
  for (uint64_t place = kNsPerMs / 10; fraction != 0; place /= 10) {
    *end++ = static_cast<char>('0' + fraction / place);
    fraction %= place;
  }
  literal({text, end});
}

}  // namespace sonde
