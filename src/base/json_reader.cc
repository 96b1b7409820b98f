#include "base/json_reader.h"

#include <simdjson.h>

#include <cmath>
#include <cstring>
#include <future>

#include "base/bytes.h"
#include "base/error.h"

namespace sonde {

using simdjson::dom::element;

struct JsonAccess {
  static_assert(sizeof(element) == sizeof(JsonValue::element_) &&
                std::is_trivially_copyable_v<element>);

  static JsonValue wrap(element content, std::string_view key, const JsonNumberLifter* lifter) {
    JsonValue value;
    std::memcpy(value.element_, &content, sizeof content);
    value.present_ = true;
    value.key_ = key;
    value.lifter_ = lifter;
    return value;
  }

  static element unwrap(const JsonValue& value) {
    element content;
    std::memcpy(&content, value.element_, sizeof content);
    return content;
  }

  template <class T>
  static T get(const JsonValue& value, std::string_view wanted) {
    T result{};
    if (!value.present_ || unwrap(value).get(result)) value.fail_type(wanted);
    return result;
  }

  static const PackedNumbers* lifted_run(const JsonValue& array, element item) {
    return array.lifter_ && item.is_string()
               ? array.lifter_->find_run(item.get_string().value_unsafe())
               : nullptr;
  }
};

struct JsonDocument::Parser {
  simdjson::dom::parser dom;
  std::optional<JsonNumberLifter> lifter;
};

JsonDocument::JsonDocument(std::string json) : parser_(std::make_unique<Parser>()) {
  parse(std::move(json), nullptr);
}

JsonDocument::JsonDocument(const std::function<size_t(std::span<uint8_t>)>& read)
    : parser_(std::make_unique<Parser>()) {
  constexpr size_t kJsonPieceBytes = kMiB;
  const auto read_piece = [&] {
    std::vector<uint8_t> piece(kJsonPieceBytes);
    piece.resize(read(piece));
    return piece;
  };
  JsonNumberLifter& lifter = parser_->lifter.emplace();
  std::vector<uint8_t> piece = read_piece();
  while (piece.size() == kJsonPieceBytes) {
    // Unpacking gzip takes about as long as lifting.
    auto next = std::async(read_piece);
    lifter.add_text(as_text(piece));
    piece = next.get();
  }
  lifter.add_text(as_text(piece));
  parse(lifter.take_text(), &lifter);
}

void JsonDocument::parse(std::string json, const JsonNumberLifter* lifter) {
  json.reserve(json.size() + simdjson::SIMDJSON_PADDING);
  element root;
  if (const simdjson::error_code error = parser_->dom.parse(json).get(root)) {
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    if (error == simdjson::CAPACITY) {
      fail(
          "apart from its long arrays of numbers, its JSON is larger than 4 GB, which is the "
          "limit");
    }
    if (error == simdjson::DEPTH_ERROR) {
      fail("its JSON is nested past the limit of {} levels", simdjson::DEFAULT_MAX_DEPTH);
    }
    fail("its JSON is cut short or malformed");
  }
  root_ = JsonAccess::wrap(root, "the top level", lifter);
}

JsonDocument::~JsonDocument() = default;

void JsonValue::fail_type(std::string_view wanted) const {
  if (!present_) fail("\"{}\" is missing", key_);
  fail("\"{}\" should hold {}", key_, wanted);
}

bool JsonValue::is_null() const { return !present_ || JsonAccess::unwrap(*this).is_null(); }
bool JsonValue::is_object() const { return present_ && JsonAccess::unwrap(*this).is_object(); }
bool JsonValue::is_array() const { return present_ && JsonAccess::unwrap(*this).is_array(); }
bool JsonValue::is_string() const { return present_ && JsonAccess::unwrap(*this).is_string(); }
bool JsonValue::is_number() const { return present_ && JsonAccess::unwrap(*this).is_number(); }

JsonValue JsonValue::operator[](std::string_view key) const {
  element child;
  if (!is_null() && !JsonAccess::get<simdjson::dom::object>(*this, "an object")[key].get(child)) {
    return JsonAccess::wrap(child, key, lifter_);
  }
  JsonValue missing;
  missing.key_ = key;
  return missing;
}

std::vector<JsonValue> JsonValue::items() const {
  std::vector<JsonValue> result;
  if (is_null()) return result;
  for (const element item : JsonAccess::get<simdjson::dom::array>(*this, "an array")) {
    // Where no number is expected, a run is of nulls.
    if (const PackedNumbers* run = JsonAccess::lifted_run(*this, item)) {
      JsonValue null;
      null.key_ = key_;
      result.insert(result.end(), run->count, null);
    } else {
      result.push_back(JsonAccess::wrap(item, key_, lifter_));
    }
  }
  return result;
}

JsonNumbers JsonValue::numbers() const {
  JsonNumbers numbers;
  numbers.key_ = key_;
  if (is_null()) return numbers;
  PackedNumbers* own_part = nullptr;
  for (const element item : JsonAccess::get<simdjson::dom::array>(*this, "an array")) {
    if (const PackedNumbers* run = JsonAccess::lifted_run(*this, item)) {
      numbers.parts_.push_back(run);
      numbers.size_ += run->count;
      own_part = nullptr;
      continue;
    }
    if (!own_part) {
      own_part = numbers.own_parts_.emplace_back(std::make_unique<PackedNumbers>()).get();
      numbers.parts_.push_back(own_part);
    }
    ++numbers.size_;
    if (const JsonValue value = JsonAccess::wrap(item, key_, nullptr); item.is_null()) {
      own_part->add_null();
    } else if (item.is_int64() || item.is_uint64()) {
      own_part->add(value.integer());
    } else {
      own_part->add(value.number());
    }
  }
  return numbers;
}

std::vector<int64_t> JsonValue::integers(int64_t if_null) const {
  JsonNumbers all = numbers();
  std::vector<int64_t> result(all.size());
  for (int64_t& number : result) number = all.next_integer(if_null);
  return result;
}

std::string_view JsonValue::text() const {
  return JsonAccess::get<std::string_view>(*this, "a string");
}

int64_t JsonValue::integer() const {
  int64_t result = 0;
  if (present_ && !JsonAccess::unwrap(*this).get(result)) return result;
  if (present_ && JsonAccess::unwrap(*this).is_uint64()) {
    return static_cast<int64_t>(unsigned_integer());
  }
  // JavaScript has one type of number, so other writers may put 3.0 for 3.
  const double real = number();
  if (std::abs(real) > 9e18) fail_type("an integer");
  return std::llround(real);
}

uint64_t JsonValue::unsigned_integer() const {
  return JsonAccess::get<uint64_t>(*this, "an integer that is not negative");
}

double JsonValue::number() const { return JsonAccess::get<double>(*this, "a number"); }

bool JsonValue::is_true() const {
  return !is_null() && JsonAccess::get<bool>(*this, "true or false");
}

std::string JsonValue::text_or(std::string_view fallback) const {
  return std::string(is_null() ? fallback : text());
}

std::optional<int64_t> JsonValue::optional_integer() const {
  return is_null() ? std::nullopt : std::optional(integer());
}

}  // namespace sonde
