#include "source/perf/early_records.h"

#include "base/error.h"

namespace sonde {
namespace {

// A malformed record is left for the merger to count.
bool is_untimed_task_record(const RecordLayouts& layouts, Bytes record) {
  const uint32_t type = header_of(record.data()).type;
  try {
    return (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
            type == PERF_RECORD_FORK) &&
           layouts.read_time_ns(record) == 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void EarlyRecords::add(Bytes record, const std::shared_ptr<Blob>& chunk) {
  if (chunks_.empty() || chunks_.back().memory != chunk) chunks_.push_back({chunk});
  chunks_.back().records.push_back(record);
  if (!is_in_description_) ++count_before_description_;
}

void EarlyRecords::hand_over(const RecordLayouts& layouts, RecordMerger& merger) {
  size_t index = 0;
  bool is_leading = true;
  for (Chunk& chunk : chunks_) {
    for (Bytes& record : chunk.records) {
      const bool is_described_late = index++ >= count_before_description_;
      if (!is_leading && !is_described_late) continue;
      if (!is_untimed_task_record(layouts, record)) {
        is_leading = false;
        continue;
      }
      descriptions_.emplace_back(record.begin(), record.end());
      record = {};
    }
  }
  merger.start_buffer(nullptr);
  for (const std::vector<uint8_t>& record : descriptions_) merger.push(record);
  for (Chunk& chunk : std::exchange(chunks_, {})) {
    merger.start_buffer(chunk.memory);
    for (const Bytes record : std::exchange(chunk.records, {})) {
      if (!record.empty()) merger.push(record);
    }
  }
}

}  // namespace sonde
