#pragma once

#include <cstdint>
#include <iterator>

#include "base/id.h"
#include "base/sampled_event.h"
#include "model/code.h"
#include "model/column.h"

namespace sonde {

using EventId = Id<SampledEvent>;

struct Sample {
  int64_t time_ns = 0;
  uint64_t period = 0;  // in the event's own unit
  StackId stack;
  EventId event;
  uint32_t cpu_ns = 0;        // the CPU time that this sample stands for
  uint32_t cpu_delta_us = 0;  // what the thread really ran since its last such sample
  uint32_t count = 1;         // of the recorded samples that it stands for, after thinning

  bool operator==(const Sample&) const = default;
};

// A thread's samples. An hour gives millions, so they are kept by column: 16 bytes for each sample
// of a clock, 24 for one of cycles, and 4 more where events are mixed.
class Samples {
 public:
  class Iterator {
   public:
    using value_type = Sample;
    using difference_type = ptrdiff_t;

    Iterator() = default;
    Iterator(const Samples* samples, size_t index) : samples_(samples), index_(index) {}

    Sample operator*() const { return (*samples_)[index_]; }
    Iterator operator+(size_t distance) const { return {samples_, index_ + distance}; }
    Iterator& operator++() { return *this = *this + 1; }
    Iterator operator++(int) { return std::exchange(*this, *this + 1); }
    bool operator==(const Iterator&) const = default;

   private:
    const Samples* samples_ = nullptr;
    size_t index_ = 0;
  };

  void push_back(const Sample& sample) {
    const size_t index = size();
    times_ns_.push_back(sample.time_ns);
    stacks_.push_back(sample.stack);
    events_.append(index, sample.event);
    periods_low_.append(index, static_cast<uint32_t>(sample.period));
    periods_high_.append(index, static_cast<uint32_t>(sample.period >> 32));
    cpu_ns_.append(index, sample.cpu_ns);
    cpu_deltas_us_.append(index, sample.cpu_delta_us);
    counts_.append(index, sample.count);
  }

  // A copy. It is const so that an assignment to it does not compile.
  const Sample operator[](size_t index) const {  // NOLINT(readability-const-return-type)
    return {.time_ns = times_ns_[index],
            .period = uint64_t{periods_high_[index]} << 32 | periods_low_[index],
            .stack = stacks_[index],
            .event = events_[index],
            .cpu_ns = cpu_ns_[index],
            .cpu_delta_us = cpu_deltas_us_[index],
            .count = counts_[index]};
  }
  StackId& stack_at(size_t index) { return stacks_[index]; }
  StackId stack_at(size_t index) const { return stacks_[index]; }
  int64_t& time_ns_at(size_t index) { return times_ns_[index]; }
  int64_t time_ns_at(size_t index) const { return times_ns_[index]; }

  // Which is also the index of the first that is not earlier.
  size_t count_before(int64_t time_ns) const {
    size_t low = 0;
    for (size_t high = size(); low < high;) {
      const size_t middle = low + (high - low) / 2;
      if (times_ns_[middle] < time_ns) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  size_t size() const { return times_ns_.size(); }
  bool empty() const { return times_ns_.empty(); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }
  bool operator==(const Samples&) const = default;

 private:
  Column<int64_t> times_ns_;
  Column<StackId> stacks_;
  SparingColumn<EventId> events_;
  SparingColumn<uint32_t> periods_low_;
  SparingColumn<uint32_t> periods_high_;
  SparingColumn<uint32_t> cpu_ns_;
  SparingColumn<uint32_t> cpu_deltas_us_;
  SparingColumn<uint32_t> counts_;
};

}  // namespace sonde
