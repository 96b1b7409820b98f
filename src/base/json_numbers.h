#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Most of a large profile is long arrays of numbers. As text and then as a parsed document, each
// would take some 30 bytes. Here it takes two or three.

namespace sonde {

// Numbers and nulls, each as one varint. So is a long series of equal ones.
struct PackedNumbers {
  std::string bytes;
  size_t count = 0;

  void add_null();
  void add(int64_t number);
  void add(double number);
};

// Takes JSON text in pieces, and keeps it with a placeholder for each long run of numbers.
class JsonNumberLifter {
 public:
  JsonNumberLifter();

  void add_text(std::string_view piece);
  std::string take_text() { return std::move(text_); }
  // Null unless this string is a placeholder.
  const PackedNumbers* find_run(std::string_view placeholder) const;

 private:
  size_t lift_run(std::string_view piece, size_t start, size_t& copied_until);

  const std::string prefix_;  // random, so that no input can forge a placeholder
  std::string text_;
  std::vector<PackedNumbers> runs_;
  std::string scratch_;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
};

// Reads an array of numbers once, from front to back.
class JsonNumbers {
 public:
  size_t size() const { return size_; }
  // There must be one left. Throws if it is too large for an integer.
  int64_t next_integer(int64_t if_null = -1) {
    advance();
    if (item_.kind == Item::kInteger) return item_.integer;
    return item_.kind == Item::kNull ? if_null : real_as_integer();
  }
  std::optional<double> next_number() {
    advance();
    if (item_.kind == Item::kNull) return std::nullopt;
    return item_.kind == Item::kReal ? item_.real : static_cast<double>(item_.integer);
  }

 private:
  friend class JsonValue;
  struct Item {
    enum Kind : uint8_t { kNull, kInteger, kReal } kind = kNull;
    int64_t integer = 0;
    double real = 0;
  };
  void advance() { repeats_left_ == 0 ? unpack_next() : void(--repeats_left_); }
  void unpack_next();
  int64_t real_as_integer() const;

  std::string_view key_;
  size_t size_ = 0;
  std::vector<const PackedNumbers*> parts_;
  std::vector<std::unique_ptr<PackedNumbers>> own_parts_;  // of the items that were not lifted
  size_t next_part_ = 0;
  std::string_view rest_;  // of the part before that
  Item item_;
  int64_t repeats_left_ = 0;
};

}  // namespace sonde
