#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/heap_mode.h"
#include "model/code.h"

// The accounts of the heap. docs/heap.md says what each figure means.

namespace sonde {

// Sums can overflow: a program chooses the weights of its own events, and lifetimes add up fast.
inline int64_t saturating_sum(int64_t one, int64_t other) {
  int64_t sum = 0;
  return __builtin_add_overflow(one, other, &sum) ? INT64_MAX : sum;
}

// In copy mode these are bytes and calls, and in ad hoc mode units and events.
struct HeapAmount {
  int64_t bytes = 0;
  int64_t blocks = 0;

  HeapAmount& operator+=(const HeapAmount& other) {
    bytes = saturating_sum(bytes, other.bytes);
    blocks = saturating_sum(blocks, other.blocks);
    return *this;
  }
  bool operator==(const HeapAmount&) const = default;
};

struct Accesses {
  int64_t read_bytes = 0;
  int64_t written_bytes = 0;
  std::vector<int64_t> histogram;  // reads and writes of each byte of a block; may be empty

  // Histograms of different sizes leave none.
  Accesses& operator+=(const Accesses& other) {
    read_bytes = saturating_sum(read_bytes, other.read_bytes);
    written_bytes = saturating_sum(written_bytes, other.written_bytes);
    if (histogram.size() != other.histogram.size()) histogram.clear();
    for (size_t i = 0; i < histogram.size(); ++i) {
      histogram[i] = saturating_sum(histogram[i], other.histogram[i]);
    }
    return *this;
  }
  bool operator==(const Accesses&) const = default;
};

// What one thread allocated from one stack. Every figure can be added up over threads.
struct HeapSite {
  StackId stack;
  int64_t first_time_ns = 0;
  HeapAmount total;
  HeapAmount at_own_peak;  // live when the stack had most, in all the threads of the process
  HeapAmount at_peak;      // live when the process had most
  HeapAmount at_exit;
  int64_t lifetimes = 0;  // of all blocks, in the recording's time unit
  std::optional<Accesses> accesses;

  // Keeps its own stack.
  HeapSite& operator+=(const HeapSite& other) {
    total += other.total;
    at_own_peak += other.at_own_peak;
    at_peak += other.at_peak;
    at_exit += other.at_exit;
    lifetimes = saturating_sum(lifetimes, other.lifetimes);
    if (accesses && other.accesses) {
      *accesses += *other.accesses;
    } else if (other.accesses) {
      accesses = other.accesses;
    }
    return *this;
  }
  bool operator==(const HeapSite&) const = default;
};

struct HeapPoint {
  int64_t time_ns = 0;
  int64_t heap_bytes = 0;
  int64_t mapped_bytes = 0;

  bool operator==(const HeapPoint&) const = default;
};

struct HeapRecording {
  HeapMode mode = HeapMode::kHeap;
  bool is_from_agent = true;  // else from a DHAT file
  // DHAT counts time in instructions.
  std::string time_unit = "ns";
  std::string million_time_units = "ms";
  int64_t short_lifetime = 10'000;
  int64_t end_time = 0;
  std::vector<std::string> uninstrumented;  // libraries whose accesses were not counted

  bool has_mappings() const { return is_from_agent; }
  bool has_times() const { return is_from_agent; }  // by a clock
  bool has_threads() const { return is_from_agent; }
  bool operator==(const HeapRecording&) const = default;
};

}  // namespace sonde
