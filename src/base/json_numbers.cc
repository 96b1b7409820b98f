#include "base/json_numbers.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

// In the low bits of a varint. After kWide comes another, with the bits of a double or an integer.
enum class Packing : uint8_t { kInteger, kMillionths, kNull, kWide };
constexpr int kPackingBits = 2;
constexpr int64_t kWideDouble = 1;
constexpr int64_t kNarrowLimit = int64_t{1} << 60;
constexpr int kDecimals = 6;  // milliseconds, to the nanosecond

void pack(PackedNumbers& numbers, Packing packing, int64_t value) {
  protozero::add_varint_to_buffer(
      &numbers.bytes,
      protozero::encode_zigzag64(value) << kPackingBits | static_cast<int>(packing));
  ++numbers.count;
}

int read_digits(const char*& at, const char* end, int most, int64_t& number) {
  int count = 0;
  for (; at != end && count < most && *at >= '0' && *at <= '9'; ++count) {
    number = number * 10 + (*at++ - '0');
  }
  return count;
}

// Packs one plain number or null, and returns what follows its comma. Null for anything else.
const char* pack_item(const char* at, const char* end, PackedNumbers& numbers) {
  while (at != end && (*at == ' ' || *at == '\n')) ++at;
  if (constexpr std::string_view kNull = "null,"; std::string_view(at, end).starts_with(kNull)) {
    numbers.add_null();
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
  pack(numbers, has_fraction ? Packing::kMillionths : Packing::kInteger, sign * number);
  return at + 1;
}

}  // namespace

void PackedNumbers::add_null() { pack(*this, Packing::kNull, 0); }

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
  scratch_.bytes.clear();
  scratch_.count = 0;
  const char* at = piece.data() + start;
  while (const char* next = pack_item(at, piece.data() + piece.size(), scratch_)) at = next;
  const size_t end = at - piece.data();
  if (scratch_.count < kShortestRun) return end;
  text_ += piece.substr(copied_until, start - copied_until);
  text_ += fmt::format("\"{}{}\",", prefix_, runs_.size());
  runs_.push_back(scratch_);
  return copied_until = end;
}

const PackedNumbers* JsonNumberLifter::find_run(std::string_view placeholder) const {
  if (!placeholder.starts_with(prefix_)) return nullptr;
  return &runs_.at(parse_integer<size_t>(placeholder.substr(prefix_.size())).value_or(SIZE_MAX));
}

struct JsonNumbers::Item {
  enum class Kind : uint8_t { kNull, kInteger, kReal } kind;
  int64_t integer = 0;
  double real = 0;
};

inline JsonNumbers::Item JsonNumbers::next() {
  using enum Item::Kind;
  if (rest_.empty()) rest_ = parts_.at(next_part_++)->bytes;
  const char* at = rest_.data();
  const char* end = at + rest_.size();
  const uint64_t word = protozero::decode_varint(&at, end);
  const auto packing = static_cast<Packing>(word & ((1 << kPackingBits) - 1));
  const int64_t value = protozero::decode_zigzag64(word >> kPackingBits);
  const uint64_t wide = packing == Packing::kWide ? protozero::decode_varint(&at, end) : 0;
  rest_ = {at, end};
  switch (packing) {
    case Packing::kInteger: return {kInteger, value};
    case Packing::kMillionths: return {kReal, 0, static_cast<double>(value) / 1e6};
    case Packing::kNull: return {kNull};
    case Packing::kWide: break;
  }
  return {value == kWideDouble ? kReal : kInteger, static_cast<int64_t>(wide),
          std::bit_cast<double>(wide)};
}

int64_t JsonNumbers::next_integer(int64_t if_null) {
  const Item item = next();
  if (item.kind != Item::Kind::kReal) {
    return item.kind == Item::Kind::kNull ? if_null : item.integer;
  }
  // JavaScript has one type of number, so other writers may put 3.0 for 3.
  if (std::abs(item.real) > 9e18) fail("\"{}\" should hold an integer", key_);
  return std::llround(item.real);
}

std::optional<double> JsonNumbers::next_number() {
  const Item item = next();
  if (item.kind == Item::Kind::kNull) return std::nullopt;
  return item.kind == Item::Kind::kReal ? item.real : static_cast<double>(item.integer);
}

}  // namespace sonde
