#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace sonde {

// The index of a row in one particular table. The default value means "none".
template <class Tag>
class Id {
 public:
  constexpr Id() = default;
  constexpr explicit Id(size_t index) : index_(static_cast<uint32_t>(index)) {}

  constexpr uint32_t index() const { return index_; }
  constexpr explicit operator bool() const { return index_ != UINT32_MAX; }
  constexpr auto operator<=>(const Id&) const = default;

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Id id) {
    return Hash::combine(std::move(hash), id.index_);
  }

 private:
  uint32_t index_ = UINT32_MAX;
};

template <class RowId>
struct IdRange {
  struct Iterator {
    size_t index;
    RowId operator*() const { return RowId(index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };
  size_t size;
  Iterator begin() const { return {0}; }
  Iterator end() const { return {size}; }
};

// Rows that only their own kind of id can index.
template <class RowId, class Row>
class Table {
 public:
  Table() = default;
  explicit Table(size_t size) : rows_(size) {}

  RowId add(Row row) {
    rows_.push_back(std::move(row));
    return RowId(rows_.size() - 1);
  }
  Row& operator[](RowId id) { return rows_[id.index()]; }
  const Row& operator[](RowId id) const { return rows_[id.index()]; }

  Row& emplace_back() { return rows_.emplace_back(); }

  size_t size() const { return rows_.size(); }
  bool empty() const { return rows_.empty(); }
  IdRange<RowId> ids() const { return {rows_.size()}; }
  auto begin() { return rows_.begin(); }
  auto end() { return rows_.end(); }
  auto begin() const { return rows_.begin(); }
  auto end() const { return rows_.end(); }
  bool operator==(const Table&) const = default;

 private:
  std::vector<Row> rows_;
};

}  // namespace sonde
