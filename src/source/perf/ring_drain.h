#pragma once

#include <vector>

#include "base/blob.h"
#include "source/perf/ring.h"

namespace sonde {

// Records copied out of the rings.
struct Batch {
  static constexpr size_t kCapacityBytes = kMiB;

  // All that `ring` held when it was read lies before `end_offset`, here or in earlier batches.
  struct FinishedRead {
    size_t ring;
    size_t end_offset;
  };

  Blob memory = Blob::zeroed(kCapacityBytes);
  size_t used_bytes = 0;
  std::vector<FinishedRead> reads;
  int64_t read_start_ns = 0;
  uint64_t shortened_stacks = 0;
  uint64_t dropped_samples = 0;
  bool has_task_changes = false;  // any record but samples, switches and plain memory
  bool task_ring_was_full = false;
  std::vector<int> brimful_cpus;  // with a ring that had no room even for its small records
  bool has_sleeps = false;

  void clear() { *this = {.memory = std::move(memory)}; }
};

// What to give up, if whoever takes the batches is behind. Other records are always kept.
enum class Shedding : uint8_t { kNothing, kOuterFrames, kSamples };
inline constexpr size_t kShortenedStackBytes = 2 * kKiB;

// Moves the records before `end`, a head that `ring` has had, into `batch`, keeping only the filled
// part of each stack. Returns false if the batch was full first. `attributes` gives the layout of
// the samples with stacks.
bool drain_ring(Ring& ring, uint64_t end, const perf_event_attr& attributes, Shedding shedding,
                Batch& batch);

}  // namespace sonde
