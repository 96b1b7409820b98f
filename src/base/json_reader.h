#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_numbers.h"

namespace sonde {

// A value inside a JsonDocument. Asking for the wrong type throws an Error that names the key.
// A missing key reads as null. This wraps simdjson, whose header is slow to compile.
class JsonValue {
 public:
  bool is_missing() const { return !present_; }
  bool is_null() const;
  bool is_object() const;
  bool is_array() const;
  bool is_string() const;
  bool is_number() const;
  explicit operator bool() const { return !is_null(); }

  JsonValue operator[](std::string_view key) const;
  // Null has no items. An array of numbers has to be read with the two below.
  std::vector<JsonValue> items() const;
  JsonNumbers numbers() const;
  // With `if_null` for each null.
  std::vector<int64_t> integers(int64_t if_null = -1) const;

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
  const JsonNumberLifter* lifter_ = nullptr;  // of a document that was read in pieces
};

class JsonDocument {
 public:
  // Throws if `json` is not valid JSON.
  explicit JsonDocument(std::string json);
  // For a file of any size. `read` fills its buffer unless the text ends first.
  explicit JsonDocument(const std::function<size_t(std::span<uint8_t>)>& read);
  ~JsonDocument();

  JsonValue root() const { return root_; }

 private:
  struct Parser;
  void parse(std::string json, const JsonNumberLifter* lifter);

  std::unique_ptr<Parser> parser_;
  JsonValue root_;
};

}  // namespace sonde
