#pragma once

#include <linux/perf_event.h>

#include <atomic>
#include <cstring>

#include "base/bytes.h"

namespace sonde {

// The reading end of a buffer that the kernel writes records to. Positions only ever grow.
class Ring {
 public:
  // `data.size()` is a power of two.
  Ring(perf_event_mmap_page& control, Bytes data) : control_(&control), data_(data) {}

  size_t size() const { return data_.size(); }
  uint64_t tail() const { return control_->data_tail; }
  // Acquire: the records before this position are complete.
  uint64_t head() const {
    return std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
  }
  // Release: we have read everything before `position`, and the kernel may overwrite it.
  void consume_to(uint64_t position) {
    std::atomic_ref(control_->data_tail).store(position, std::memory_order_release);
  }

  // Records are made of aligned words, so a word never wraps around the end.
  template <class Word = uint64_t>
  Word word_at(uint64_t position) const {
    static_assert(sizeof(Word) == sizeof(uint64_t));
    return load_unaligned<Word>(&data_[position & (data_.size() - 1)]);
  }

  void copy_out(uint64_t position, size_t size, uint8_t* target) const {
    const size_t offset = position & (data_.size() - 1);
    const size_t before_end = std::min(size, data_.size() - offset);
    std::memcpy(target, &data_[offset], before_end);
    std::memcpy(target + before_end, data_.data(), size - before_end);
  }

 private:
  perf_event_mmap_page* control_;
  Bytes data_;
};

}  // namespace sonde
