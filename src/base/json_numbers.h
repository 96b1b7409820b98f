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

// Numbers and nulls, of which each is one varint.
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
  PackedNumbers scratch_;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
};

// Reads an array of numbers once, from front to back.
class JsonNumbers {
 public:
  size_t size() const { return size_; }
  // There must be one left. Throws if it is too large for an integer.
  int64_t next_integer(int64_t if_null = -1);
  std::optional<double> next_number();

 private:
  friend class JsonValue;
  struct Item;
  Item next();

  std::string_view key_;
  size_t size_ = 0;
  std::vector<const PackedNumbers*> parts_;
  std::vector<std::unique_ptr<PackedNumbers>> own_parts_;  // of the items that were not lifted
  size_t next_part_ = 0;
  std::string_view rest_;  // of the part before that
};

}  // namespace sonde
