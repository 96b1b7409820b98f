#pragma once

#include <cstddef>
#include <vector>

namespace sonde {

// Grows by chunks, so that it never holds two copies of itself, as a vector does when it doubles.
// An empty one allocates nothing, which std::deque does not promise.
template <class Value>
class Column {
 public:
  void push_back(Value value) {
    if (chunks_.empty()) {
      chunks_.emplace_back();  // most threads of a build stay short, so this one starts small
    } else if (chunks_.back().size() == kChunkSize) {
      chunks_.emplace_back().reserve(kChunkSize);
    }
    chunks_.back().push_back(value);
  }
  Value& operator[](size_t index) { return chunks_[index / kChunkSize][index % kChunkSize]; }
  Value operator[](size_t index) const { return chunks_[index / kChunkSize][index % kChunkSize]; }

  bool empty() const { return chunks_.empty(); }
  size_t size() const {
    return empty() ? 0 : (chunks_.size() - 1) * kChunkSize + chunks_.back().size();
  }
  bool operator==(const Column&) const = default;

 private:
  static constexpr size_t kChunkSize = 1024;

  std::vector<std::vector<Value>> chunks_;
};

// Takes no room for as long as its values are all equal.
template <class Value>
class SparingColumn {
 public:
  // `index` is how many there are so far.
  void append(size_t index, Value value) {
    if (index == 0) first_ = value;
    if (rest_.empty() && value == first_) return;
    if (rest_.empty()) equal_count_ = index;
    rest_.push_back(value);
  }
  Value operator[](size_t index) const {
    return rest_.empty() || index < equal_count_ ? first_ : rest_[index - equal_count_];
  }
  bool operator==(const SparingColumn&) const = default;

 private:
  Value first_{};
  size_t equal_count_ = 0;
  Column<Value> rest_;
};

}  // namespace sonde
