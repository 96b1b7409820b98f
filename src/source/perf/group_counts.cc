#include "source/perf/group_counts.h"

#include <bit>

#include "base/byte_reader.h"
#include "source/perf/sample_decoder.h"

namespace sonde {

bool GroupCounts::are_in(const Event& event, const RecordStamp& stamp) {
  constexpr uint64_t kNeeded = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
  return std::holds_alternative<SampleEvent>(event.body) && stamp.layout->has(PERF_SAMPLE_READ) &&
         (stamp.layout->attributes.read_format & kNeeded) == kNeeded;
}

// The decoder has checked that the record is long enough.
void GroupCounts::split(const Event& event, const RecordStamp& stamp, const Deliver& deliver) {
  const perf_event_attr& attributes = stamp.layout->attributes;
  ByteReader reader(stamp.body);
  if (stamp.layout->has(PERF_SAMPLE_PERIOD)) reader.u64();
  uint64_t left = reader.u64();
  const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  reader.take_array(std::popcount(attributes.read_format & times), sizeof(uint64_t));
  for (; left > 0; --left) {
    const uint64_t count = reader.u64();
    const uint64_t id = reader.u64();
    if (attributes.read_format & kReadLostCount) reader.u64();
    RecordStamp own_stamp = stamp;
    own_stamp.layout = layouts_.find(id);
    const uint64_t last =
        std::exchange(last_counts_[{id, attributes.inherit ? event.tid : 0}], count);
    if (!own_stamp.layout || count == last) continue;
    Event own = event;
    auto& sample = std::get<SampleEvent>(own.body);
    sample.event_index = own_stamp.layout->event_index;
    sample.period = count > last ? count - last : count;  // else the tid is used again
    if (own_stamp.layout != stamp.layout) sample.raw = {};
    deliver(own, own_stamp);
  }
}

}  // namespace sonde
