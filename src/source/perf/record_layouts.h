#pragma once

#include <linux/perf_event.h>

#include <array>
#include <vector>

#include "base/bytes.h"
#include "base/hash_map.h"
#include "event/event.h"

namespace sonde {

inline perf_event_header header_of(const uint8_t* record) {
  return load_unaligned<perf_event_header>(record);
}

inline bool is_switch(const perf_event_header& header) {
  return header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE;
}

inline bool is_switch_to_sleep(const perf_event_header& header) {
  constexpr unsigned kHowItLeaves =
      PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
  return is_switch(header) && (header.misc & kHowItLeaves) == PERF_RECORD_MISC_SWITCH_OUT;
}

// What an event's samples are for.
struct SampleRole {
  bool is_kept = true;  // as samples of the profile
  bool counts_faults = false;
  bool counts_major_faults = false;
  bool is_off_cpu_time = false;
  bool is_minor_fault_counter = false;  // it has no samples; see `open_exit_counter`
};

// Which fields an event's records hold.
struct RecordLayout {
  perf_event_attr attributes{};
  uint32_t event_index = 0;  // into SourceInfo::events
  SampleRole role;
  uint32_t branch_depth = 0;  // how many calls the processor's branch stack holds
  // Where the fields that start a sample are, counted from its header. 0 for one that it lacks.
  struct {
    uint8_t id = 0, ip = 0, task = 0, time = 0, cpu = 0, end = 0;
  } offsets;

  bool has(uint64_t sample_flags) const { return (attributes.sample_type & sample_flags) != 0; }
};

// Who wrote a record, when and where. A sample starts with this, and other records end with it.
struct RecordStamp {
  const RecordLayout* layout = nullptr;
  uint64_t id = 0;
  int64_t time_ns = 0;
  int32_t pid = kUnknownTask;
  int32_t tid = kUnknownTask;
  int32_t cpu = kUnknownCpu;
  uint64_t ip = 0;
  Bytes body;  // the rest of the record
};

// The events of one recording, and which of them each record belongs to.
class RecordLayouts {
 public:
  // Returns its index.
  size_t add(const RecordLayout& layout);
  void add_id(uint64_t id, size_t layout_index) {
    index_by_id_[id] = layout_index;
    recent_[id % recent_.size()] = {};
  }

  // Null for an unknown id.
  const RecordLayout* find(uint64_t id) const;

  // Throws if the record is too short, or is a sample of no known event.
  RecordStamp read_stamp(Bytes record) const;
  // Only its time, or 0.
  int64_t read_time_ns(Bytes record) const;

 private:
  const RecordLayout& layout_of_sample(Bytes record) const;
  const RecordLayout& layout_of(Bytes body, bool is_sample) const;

  std::vector<RecordLayout> layouts_;
  HashMap<uint64_t, size_t> index_by_id_;
  // The kernel numbers events in turn, so few of these collide.
  mutable std::array<std::pair<uint64_t, size_t>, 256> recent_{};
  size_t id_offset_in_sample_ = 0;
  size_t bytes_after_id_ = 0;  // in other records
};

}  // namespace sonde
