#include "source/perf/record_merger.h"

#include "base/clock.h"
#include "base/error.h"

namespace sonde {
namespace {

// A CPU takes a record's time a moment before it writes the record. That much disorder is normal,
// and changes nothing.
constexpr int64_t kHarmlessDelayNs = kNsPerMs;

}  // namespace

RecordMerger::RecordMerger(const RecordLayouts& layouts, Arch arch, size_t ring_count,
                           Diagnostics& diagnostics, Deliver deliver)
    : layouts_(layouts),
      diagnostics_(diagnostics),
      deliver_(std::move(deliver)),
      decoder_(arch),
      sorter_(ring_count) {}

void RecordMerger::start_buffer(std::shared_ptr<const void> buffer) {
  buffers_.push_back({std::move(buffer)});
}

void RecordMerger::push(Bytes record) {
  try {
    // A record without a time stays behind the one before it.
    if (const int64_t time_ns = layouts_.read_time_ns(record)) last_pushed_ns_ = time_ns;
    if (header_of(record.data()).type == kDeferredChainRecord) {
      decoder_.add_deferred_chain(layouts_.read_stamp(record));
    }
  } catch (const Error&) {
    diagnostics_.count(Damage::kBadRecords);
    return;
  }
  sorter_.push(last_pushed_ns_, record.data());
  buffers_.back().latest_ns = std::max(buffers_.back().latest_ns, last_pushed_ns_);
}

void RecordMerger::release(int64_t limit_ns) {
  release_until(std::min(limit_ns, sorter_.horizon_ns()));
}

void RecordMerger::finish(uint64_t lost_total, bool a_ring_ended_full) {
  release_until(INT64_MAX);
  decoder_.add_to_lost_total(lost_total);
  const uint64_t records = decoder_.unreported_loss();
  if (!a_ring_ended_full) {
    diagnostics_.count(Damage::kSkippedSamples, records);
  } else if (records != 0) {
    Event loss{.time_ns = last_delivered_ns_, .body = LossEvent{records}};
    deliver_(loss, {});
  }
}

void RecordMerger::release_until(int64_t limit_ns) {
  sorter_.release_until(limit_ns, [&](const uint8_t* record) { decode_and_deliver(record); });
  while (buffers_.size() > 1 && buffers_.front().latest_ns <= limit_ns) buffers_.pop_front();
}

void RecordMerger::decode_and_deliver(const uint8_t* record) {
  const perf_event_header header = header_of(record);
  // The record lies in a file, which someone may have cut short since.
  if (header.size < sizeof header) return diagnostics_.count(Damage::kBadRecords);
  bool is_decoded = false;
  try {
    const RecordStamp stamp = layouts_.read_stamp({record, header.size});
    is_decoded = decoder_.decode(header, stamp, event_);
    if (is_decoded) deliver(event_, stamp);
  } catch (const Error&) {
    if (is_decoded) throw;
    diagnostics_.count(Damage::kBadRecords);
  }
}

inline void RecordMerger::deliver(Event& event, const RecordStamp& stamp) {
  if (event.time_ns != 0) {
    if (event.time_ns < last_delivered_ns_ - kHarmlessDelayNs) {
      diagnostics_.count(Damage::kLateRecords);
    }
    event.time_ns = last_delivered_ns_ = std::max(event.time_ns, last_delivered_ns_);
  }
  deliver_(event, stamp);
}

}  // namespace sonde
