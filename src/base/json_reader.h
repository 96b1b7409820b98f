#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sonde {

// A value inside a JsonDocument. Asking for the wrong type throws an Error that names the key.
// A missing key reads as null. This wraps simdjson, whose header is slow to compile.
class JsonValue {
 public:
  bool is_null() const;
  bool is_object() const;
  bool is_array() const;
  bool is_string() const;
  bool is_number() const;
  explicit operator bool() const { return !is_null(); }

  JsonValue operator[](std::string_view key) const;
  // Null has no items.
  std::vector<JsonValue> items() const;
  // An array of numbers, with `if_null` for each null. Far faster than `items`.
  std::vector<int64_t> integers(int64_t if_null = -1) const;
  std::vector<double> numbers() const;

  std::string_view text() const;
  int64_t integer() const;
  uint64_t unsigned_integer() const;
  double number() const;
  bool is_true() const;
  std::string text_or(std::string_view fallback) const;
  std::optional<int64_t> optional_integer() const;

 private:
  friend class JsonDocument;
  friend struct JsonAccess;
  [[noreturn]] void fail_type(std::string_view wanted) const;

  alignas(8) char element_[16] = {};  // a simdjson::dom::element
  bool present_ = false;
  std::string_view key_;
};

class JsonDocument {
 public:
  // Throws if `json` is not valid JSON.
  explicit JsonDocument(std::string json);
  ~JsonDocument();

  JsonValue root() const { return root_; }

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
  JsonValue root_;
};

}  // namespace sonde
