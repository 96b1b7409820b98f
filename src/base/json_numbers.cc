#include "base/json_numbers.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

// In the low bits of a varint. After kWide comes another, with the bits of a double or an integer.
// kRepeat says how many more times the item before it comes, and 0 times stands for a null.
enum class Packing : uint8_t { kInteger, kMillionths, kRepeat, kWide };
constexpr int kPackingBits = 2;
constexpr int64_t kWideDouble = 1;
constexpr int64_t kNarrowLimit = int64_t{1} << 60;
constexpr int kDecimals = 6;  // milliseconds, to the nanosecond

uint64_t packed(Packing packing, int64_t value) {
  return protozero::encode_zigzag64(value) << kPackingBits | static_cast<int>(packing);
}

void pack(PackedNumbers& numbers, Packing packing, int64_t value) {
  protozero::add_varint_to_buffer(&numbers.bytes, packed(packing, value));
  ++numbers.count;
}

int read_digits(const char*& at, const char* end, int most, int64_t& number) {
  const char* const start = at;
  for (end = std::min(end, at + most); at != end && *at >= '0' && *at <= '9'; ++at) {
    number = number * 10 + (*at - '0');
  }
  return static_cast<int>(at - start);
}

// Reads one plain number or null, and returns what follows its comma. Null for anything else.
const char* read_item(const char* at, const char* end, uint64_t& word) {
  while (at != end && (*at == ' ' || *at == '\n')) ++at;
  if (constexpr std::string_view kNull = "null,"; std::string_view(at, end).starts_with(kNull)) {
    word = packed(Packing::kRepeat, 0);
    return at + kNull.size();
  }
  const int64_t sign = at != end && *at == '-' ? -1 : 1;
  at += sign < 0;
  int64_t number = 0;
  const int digit_count = read_digits(at, end, 18, number);
  // A double holds 15 digits exactly.
  const bool has_fraction = at != end && *at == '.' && digit_count + kDecimals <= 15;
  int decimal_count = has_fraction ? read_digits(++at, end, kDecimals, number) : kDecimals;
  if (digit_count == 0 || decimal_count == 0 || at == end || *at != ',') return nullptr;
  for (; decimal_count < kDecimals; ++decimal_count) number *= 10;
  word = packed(has_fraction ? Packing::kMillionths : Packing::kInteger, sign * number);
  return at + 1;
}

// How often the `item_bytes` before `at` come again. Text that repeats equals itself, shifted.
size_t count_repeats(const char* at, const char* end, size_t item_bytes) {
  constexpr size_t kBlockBytes = 32;
  const char* const start = at;
  while (at + kBlockBytes <= end && std::memcmp(at, at - item_bytes, kBlockBytes) == 0) {
    at += kBlockBytes;
  }
  return at == start ? 0 : (at - start) / item_bytes;
}

}  // namespace

void PackedNumbers::add_null() { pack(*this, Packing::kRepeat, 0); }

void PackedNumbers::add(int64_t number) {
  if (number > -kNarrowLimit && number < kNarrowLimit) {
    return pack(*this, Packing::kInteger, number);
  }
  pack(*this, Packing::kWide, 0);
  protozero::add_varint_to_buffer(&bytes, number);
}

void PackedNumbers::add(double number) {
  pack(*this, Packing::kWide, kWideDouble);
  protozero::add_varint_to_buffer(&bytes, std::bit_cast<uint64_t>(number));
}

JsonNumberLifter::JsonNumberLifter() : prefix_(random_hex(8)) {}

void JsonNumberLifter::add_text(std::string_view piece) {
  scratch_.resize(piece.size());  // no item is longer once it is packed
  size_t copied_until = 0;
  for (size_t at = 0; at < piece.size();) {
    const char character = piece[at++];
    if (std::exchange(is_escaped_, false)) continue;
    if (character == '"') {
      is_in_string_ = !is_in_string_;
    } else if (is_in_string_) {
      is_escaped_ = character == '\\';
    } else if (character == '[' || character == ',') {
      at = lift_run(piece, at, copied_until);
    }
  }
  text_ += piece.substr(copied_until);
}

// A run is items with their commas. So the last of an array stays text, as does one that the end of
// the piece cuts. Returns the end of the run, which may be too short to lift.
size_t JsonNumberLifter::lift_run(std::string_view piece, size_t start, size_t& copied_until) {
  constexpr size_t kShortestRun = 32;
  const char* const text_end = piece.data() + piece.size();
  const char* at = piece.data() + start;
  char* out = scratch_.data();
  size_t count = 0;
  for (uint64_t word = 0; const char* next = read_item(at, text_end, word); ++count) {
    out += protozero::add_varint_to_buffer(out, word);
    const size_t item_bytes = next - at;
    at = next;
    if (const size_t repeats = count_repeats(at, text_end, item_bytes)) {
      out += protozero::add_varint_to_buffer(
          out, packed(Packing::kRepeat, static_cast<int64_t>(repeats)));
      at += repeats * item_bytes;
      count += repeats;
    }
  }
  const size_t end = at - piece.data();
  if (count < kShortestRun) return end;
  text_ += piece.substr(copied_until, start - copied_until);
  text_ += fmt::format("\"{}{}\",", prefix_, runs_.size());
  runs_.push_back({{scratch_.data(), out}, count});
  return copied_until = end;
}

const PackedNumbers* JsonNumberLifter::find_run(std::string_view placeholder) const {
  if (!placeholder.starts_with(prefix_)) return nullptr;
  return &runs_.at(parse_integer<size_t>(placeholder.substr(prefix_.size())).value_or(SIZE_MAX));
}

void JsonNumbers::unpack_next() {
  if (rest_.empty()) rest_ = parts_.at(next_part_++)->bytes;
  const char* at = rest_.data();
  const char* end = at + rest_.size();
  const uint64_t word = protozero::decode_varint(&at, end);
  const int64_t value = protozero::decode_zigzag64(word >> kPackingBits);
  switch (static_cast<Packing>(word & ((1 << kPackingBits) - 1))) {
    case Packing::kInteger: item_ = {Item::kInteger, value}; break;
    case Packing::kMillionths: item_ = {Item::kReal, 0, static_cast<double>(value) / 1e6}; break;
    case Packing::kRepeat: value == 0 ? void(item_ = {}) : void(repeats_left_ = value - 1); break;
    case Packing::kWide: {
      const uint64_t wide = protozero::decode_varint(&at, end);
      item_ = {value == kWideDouble ? Item::kReal : Item::kInteger, static_cast<int64_t>(wide),
               std::bit_cast<double>(wide)};
    }
  }
  rest_ = {at, end};
}

// JavaScript has one type of number, so other writers may put 3.0 for 3.
int64_t JsonNumbers::real_as_integer() const {
  if (std::abs(item_.real) > 9e18) fail("\"{}\" should hold an integer", key_);
  return std::llround(item_.real);
}

}  // namespace sonde
