#include "source/perf/record_layouts.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/byte_reader.h"
#include "base/error.h"

namespace sonde {
namespace {

constexpr uint64_t kTrailerFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                    PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                    PERF_SAMPLE_IDENTIFIER;

size_t bytes_of_fields(const RecordLayout& layout, uint64_t fields) {
  return sizeof(uint64_t) * std::popcount(layout.attributes.sample_type & fields);
}

// Old versions of perf stamp the records that they make up with -1.
int64_t plausible_time_ns(int64_t time_ns) {
  constexpr int64_t kLatestNs = int64_t{1} << 62;  // so that a duration can be added
  return std::clamp<int64_t>(time_ns, 0, kLatestNs);
}

void place_sample_fields(RecordLayout& layout) {
  auto& offsets = layout.offsets;
  offsets.end = sizeof(perf_event_header);
  const auto place = [&](uint64_t field) -> uint8_t {
    return layout.has(field) ? std::exchange(offsets.end, offsets.end + sizeof(uint64_t)) : 0;
  };
  const uint8_t identifier = place(PERF_SAMPLE_IDENTIFIER);
  offsets.ip = place(PERF_SAMPLE_IP);
  offsets.task = place(PERF_SAMPLE_TID);
  offsets.time = place(PERF_SAMPLE_TIME);
  place(PERF_SAMPLE_ADDR);
  offsets.id = std::max(identifier, place(PERF_SAMPLE_ID));
  place(PERF_SAMPLE_STREAM_ID);
  offsets.cpu = place(PERF_SAMPLE_CPU);
}

// `record` holds all of them.
[[gnu::always_inline]] inline RecordStamp read_sample_stamp(Bytes record,
                                                            const RecordLayout& layout) {
  const auto& offsets = layout.offsets;
  const auto read = [&]<class Field>(uint8_t offset, Field absent, size_t within = 0) {
    return offset != 0 ? load_unaligned<Field>(record.data() + offset + within) : absent;
  };
  return {.layout = &layout,
          .id = read(offsets.id, uint64_t{0}),
          .time_ns = plausible_time_ns(read(offsets.time, int64_t{0})),
          .pid = read(offsets.task, kUnknownTask),
          .tid = read(offsets.task, kUnknownTask, sizeof(int32_t)),
          .cpu = read(offsets.cpu, kUnknownCpu),
          .ip = read(offsets.ip, uint64_t{0}),
          .body = record.subspan(offsets.end)};
}

RecordStamp read_trailing_stamp(Bytes body, const RecordLayout& layout) {
  RecordStamp stamp{.layout = &layout, .body = body};
  if (!layout.attributes.sample_id_all) return stamp;
  ByteReader reader(body);
  stamp.body = reader.take(body.size() - bytes_of_fields(layout, kTrailerFields));
  if (layout.has(PERF_SAMPLE_TID)) {
    stamp.pid = reader.i32();
    stamp.tid = reader.i32();
  }
  if (layout.has(PERF_SAMPLE_TIME)) stamp.time_ns = plausible_time_ns(reader.read<int64_t>());
  if (layout.has(PERF_SAMPLE_ID)) stamp.id = reader.u64();
  if (layout.has(PERF_SAMPLE_STREAM_ID)) reader.u64();
  if (layout.has(PERF_SAMPLE_CPU)) stamp.cpu = static_cast<int32_t>(reader.u64());
  if (layout.has(PERF_SAMPLE_IDENTIFIER)) stamp.id = reader.u64();
  return stamp;
}

}  // namespace

size_t RecordLayouts::add(const RecordLayout& layout) {
  // All events of a recording keep their id at the same place, so the first one tells where.
  if (layouts_.empty() && !layout.has(PERF_SAMPLE_IDENTIFIER)) {
    id_offset_in_sample_ = bytes_of_fields(
        layout, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
    bytes_after_id_ = bytes_of_fields(layout, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
  }
  place_sample_fields(layouts_.emplace_back(layout));
  return layouts_.size() - 1;
}

const RecordLayout* RecordLayouts::find(uint64_t id) const {
  const auto found = index_by_id_.find(id);
  return found == index_by_id_.end() ? nullptr : &layouts_[found->second];
}

const RecordLayout& RecordLayouts::layout_of(Bytes body, bool is_sample) const {
  const RecordLayout& first = layouts_.front();
  if (layouts_.size() == 1 || !first.has(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) ||
      (!is_sample && !first.attributes.sample_id_all)) {
    return first;
  }
  ByteReader reader(body);
  reader.seek(is_sample ? id_offset_in_sample_ : body.size() - bytes_after_id_ - sizeof(uint64_t));
  const uint64_t id = reader.u64();
  if (const auto found = index_by_id_.find(id); found != index_by_id_.end()) {
    recent_[id % recent_.size()] = *found;
    return layouts_[found->second];
  }
  if (is_sample && id != 0) fail("a sample has the unknown event id {}", id);
  return first;
}

inline const RecordLayout& RecordLayouts::layout_of_sample(Bytes record) const {
  const Bytes body = record.subspan(sizeof(perf_event_header));
  const RecordLayout* layout = nullptr;
  if (body.size() >= id_offset_in_sample_ + sizeof(uint64_t)) {
    const auto id = load_unaligned<uint64_t>(&body[id_offset_in_sample_]);
    const auto& recent = recent_[id % recent_.size()];
    if (recent.first == id && id != 0) layout = &layouts_[recent.second];
  }
  if (!layout) layout = &layout_of(body, true);
  if (record.size() < layout->offsets.end) throw_overrun(layout->offsets.end, record.size());
  return *layout;
}

int64_t RecordLayouts::read_time_ns(Bytes record) const {
  if (header_of(record.data()).type != PERF_RECORD_SAMPLE) return read_stamp(record).time_ns;
  return read_sample_stamp(record, layout_of_sample(record)).time_ns;
}

RecordStamp RecordLayouts::read_stamp(Bytes record) const {
  if (header_of(record.data()).type == PERF_RECORD_SAMPLE) {
    return read_sample_stamp(record, layout_of_sample(record));
  }
  const Bytes body = record.subspan(sizeof(perf_event_header));
  return read_trailing_stamp(body, layout_of(body, false));
}

}  // namespace sonde
