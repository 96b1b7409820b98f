#pragma once

#include <string>

#include "source/perf/record_layouts.h"
#include "source/perf/sample_decoder.h"

namespace sonde {

// Turns the kernel's records into events, whether they come from a ring or from a file.
class RecordDecoder {
 public:
  explicit RecordDecoder(Arch arch) : samples_(arch) {}

  // Returns false for a record that is of no use to us. `event` is valid until the next call.
  // Throws if the record is malformed.
  bool decode(const perf_event_header& header, const RecordStamp& stamp, Event& event);

  // For the one record that completes earlier ones. Throws if it is malformed.
  void add_deferred_chain(const RecordStamp& stamp) { samples_.add_deferred_chain(stamp.body); }

  // The kernel reports a loss only with the next record that fits, so the last one may go
  // unreported. The events' own totals, where there are any, reveal it.
  void add_to_lost_total(uint64_t records) { lost_total_ += records; }
  uint64_t unreported_loss() const { return lost_total_ - std::min(lost_total_, lost_reported_); }

 private:
  MappingEvent decode_mapping(const perf_event_header& header, ByteReader& reader);

  SampleDecoder samples_;
  std::string build_id_;
  uint64_t lost_reported_ = 0;
  uint64_t lost_total_ = 0;
};

}  // namespace sonde
