#pragma once

#include <memory>
#include <vector>

#include "base/blob.h"
#include "source/perf/record_merger.h"

namespace sonde {

// The records of a perf.data that come before perf has described the recording. Usually these are
// only the kernel's mappings. With --tail-synthesize or --overwrite they are all: the threads,
// their mappings and the kernel's are described at the end.
class EarlyRecords {
 public:
  // `record` lies in `chunk`.
  void add(Bytes record, const std::shared_ptr<Blob>& chunk);
  // The records that follow may describe the state before the recording.
  void start_description() { is_in_description_ = true; }
  bool has_description() const { return is_in_description_; }
  size_t chunk_count() const { return chunks_.size(); }

  // Pushes the descriptions first. This must outlive `merger`.
  void hand_over(const RecordLayouts& layouts, RecordMerger& merger);

 private:
  struct Chunk {
    std::shared_ptr<Blob> memory;
    std::vector<Bytes> records;
  };

  std::vector<Chunk> chunks_;
  size_t count_before_description_ = 0;
  bool is_in_description_ = false;
  std::vector<std::vector<uint8_t>> descriptions_;
};

}  // namespace sonde
