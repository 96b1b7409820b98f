#pragma once

#include <algorithm>
#include <bitset>
#include <optional>
#include <span>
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

  bool is_empty() const { return bytes == 0 && blocks == 0; }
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

// By how much the live bytes of a site changed in the step of time that ends at `time_ns`.
struct LiveChange {
  int64_t time_ns = 0;
  int64_t bytes = 0;

  bool operator==(const LiveChange&) const = default;
};

// Both are in time order. Those of one time become one.
inline void add_changes(std::vector<LiveChange>& sum, std::span<const LiveChange> changes) {
  auto at = sum.begin();
  for (const LiveChange& change : changes) {
    at = std::ranges::lower_bound(at, sum.end(), change.time_ns, {}, &LiveChange::time_ns);
    if (at == sum.end() || at->time_ns != change.time_ns) at = sum.insert(at, {change.time_ns});
    at->bytes = saturating_sum(at->bytes, change.bytes);
  }
}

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
  std::vector<LiveChange> changes;  // they end at 0 bytes, with the process
  int64_t temporary_blocks = 0;     // freed before the next allocation

  bool is_empty() const { return total.is_empty() && at_peak.is_empty() && at_exit.is_empty(); }

  // Keeps its own stack.
  HeapSite& operator+=(const HeapSite& other) {
    total += other.total;
    at_own_peak += other.at_own_peak;
    at_peak += other.at_peak;
    at_exit += other.at_exit;
    lifetimes = saturating_sum(lifetimes, other.lifetimes);
    temporary_blocks = saturating_sum(temporary_blocks, other.temporary_blocks);
    add_changes(changes, other.changes);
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

// The figures that another tool's file may lack. They are then 0 in each site.
enum class HeapPart : uint8_t {
  kTotalBytes,
  kTotalBlocks,
  kPeakBytes,
  kPeakBlocks,
  kExitBytes,
  kExitBlocks,
  kOwnPeaks,
  kLifetimes,
  kPeakTime,
};
inline constexpr std::array<std::string_view, 9> kHeapPartNames = {
    "totalBytes", "totalBlocks", "peakBytes", "peakBlocks", "exitBytes",
    "exitBlocks", "ownPeaks",    "lifetimes", "peakTime"};

struct HeapRecording {
  HeapMode mode = HeapMode::kHeap;
  bool is_from_agent = true;  // else from another tool's file
  // DHAT counts time in instructions.
  std::string time_unit = "ns";
  std::string million_time_units = "ms";
  int64_t short_lifetime = 10'000;
  int64_t end_time = 0;
  std::vector<std::string> uninstrumented;  // libraries whose accesses were not counted
  bool has_changes = false;                 // of the sites' live bytes
  bool is_attached = false;                 // so that older blocks are not in it
  int64_t sample_bytes = 0;                 // the mean distance of samples; 0 if all was counted

  std::string tool;  // that wrote the file; empty for DHAT and the agent
  std::bitset<kHeapPartNames.size()> lacking;
  bool is_snapshot = false;  // so that "at exit" is the moment at which it was taken
  bool has_temporaries = false;
  bool has_mapped_peaks = false;  // although it is not from the agent

  bool has(HeapPart part) const {
    return !lacking[static_cast<size_t>(part)] &&
           (mode == HeapMode::kHeap || part <= HeapPart::kTotalBlocks);
  }
  void set_lacking(HeapPart part, bool lacks_it = true) {
    lacking[static_cast<size_t>(part)] = lacks_it;
  }
  bool has_mappings() const {
    return has_mapped_peaks || (is_from_agent && !is_attached && sample_bytes == 0);
  }
  bool has_times() const { return is_from_agent; }  // by a clock
  bool is_from_dhat() const { return !is_from_agent && tool.empty(); }
  bool ends_before_exit() const { return is_attached || is_snapshot; }
  std::string_view maker() const {
    return is_from_agent ? "sonde's agent" : is_from_dhat() ? "DHAT" : std::string_view(tool);
  }
  bool operator==(const HeapRecording&) const = default;
};

}  // namespace sonde
