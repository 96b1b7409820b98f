#include "import/pprof_columns.h"

#include "analysis/selection.h"
#include "base/error.h"
#include "base/text.h"
#include "export/pprof_format.h"
#include "import/units.h"

namespace sonde {
namespace {

using Sum = SampledEvent::Sum;

// A site, and beside it the mapping of the same stack.
struct HeapRow {
  HeapSite site;
  Accesses accesses;
  int64_t mapped_bytes = 0;
};

struct HeapColumnKind {
  std::string_view name;
  int64_t& (*figure)(HeapRow& row);
  std::optional<HeapPart> part;
  HeapMode mode = HeapMode::kHeap;
};

int64_t& total_bytes_of(HeapRow& row) { return row.site.total.bytes; }
int64_t& total_blocks_of(HeapRow& row) { return row.site.total.blocks; }

// The names of Go, of Pyroscope's Java agent, and of sonde's export.
constexpr std::array kHeapColumnKinds = std::to_array<HeapColumnKind>({
    {"alloc_space", total_bytes_of, HeapPart::kTotalBytes},
    {"alloc_objects", total_blocks_of, HeapPart::kTotalBlocks},
    {"alloc_in_new_tlab_bytes", total_bytes_of, HeapPart::kTotalBytes},
    {"alloc_in_new_tlab_objects", total_blocks_of, HeapPart::kTotalBlocks},
    {"inuse_space", [](HeapRow& row) -> int64_t& { return row.site.at_exit.bytes; },
     HeapPart::kExitBytes},
    {"inuse_objects", [](HeapRow& row) -> int64_t& { return row.site.at_exit.blocks; },
     HeapPart::kExitBlocks},
    {"peak_space", [](HeapRow& row) -> int64_t& { return row.site.at_peak.bytes; },
     HeapPart::kPeakBytes},
    {"peak_objects", [](HeapRow& row) -> int64_t& { return row.site.at_peak.blocks; },
     HeapPart::kPeakBlocks},
    {"mapped_space", [](HeapRow& row) -> int64_t& { return row.mapped_bytes; }},
    {"read_space", [](HeapRow& row) -> int64_t& { return row.accesses.read_bytes; }},
    {"written_space", [](HeapRow& row) -> int64_t& { return row.accesses.written_bytes; }},
    {"copied_space", total_bytes_of, HeapPart::kTotalBytes, HeapMode::kCopy},
    {"copies", total_blocks_of, HeapPart::kTotalBlocks, HeapMode::kCopy},
    {"units", total_bytes_of, HeapPart::kTotalBytes, HeapMode::kAdHoc},
    {"events", total_blocks_of, HeapPart::kTotalBlocks, HeapMode::kAdHoc},
});

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) != 0;
}

SampledEvent event_of_type(const pprof::ValueType& type) {
  const std::string_view name = type.name;
  const auto event = [](std::string_view own_name, Sum sum) {
    return SampledEvent{.name = repair_utf8(own_name), .sum = sum};
  };
  if (ns_per_unit(type.unit)) {
    if (is_one_of(name, {"cpu", "cpu-time", "cpu_time"})) return event("cpu", Sum::kCpuTime);
    if (is_one_of(name, {"wall", "wall-time", "wall_time"})) return event("wall", Sum::kWallTime);
    if (is_one_of(name, {"delay", "wait", "off_cpu", "offcpu"})) {
      return event("wait", Sum::kWaitTime);
    }
    if (name == "time") return event(name, Sum::kTime);
  } else if (name == "counts") {
    return event(kFoldedEventName,
                 type.unit == pprof::kMillionthsUnit ? Sum::kMillionths : Sum::kSamples);
  } else if (is_one_of(name, {"samples", "sample"})) {
    return event("samples", Sum::kSamples);
  }
  const Sum sum = ns_per_unit(type.unit) ? Sum::kTime
                  : type.unit == "bytes" ? Sum::kBytes
                                         : Sum::kCount;
  const std::string_view own_name =
      name.substr(name.starts_with(pprof::kEventPrefix) ? pprof::kEventPrefix.size() : 0);
  // A name that means something else in sonde gets its unit added.
  const bool is_taken = (is_weight_name(own_name) && !(own_name == "rss" && sum == Sum::kBytes)) ||
                        own_name == kFoldedEventName;
  return event(is_taken ? fmt::format("{}_{}", own_name, type.unit) : std::string(own_name), sum);
}

int64_t scaled(int64_t value, int64_t scale) {
  return value > kLargestTotalWeight / scale ? kLargestTotalWeight : value * scale;
}

}  // namespace

PprofColumns::PprofColumns(const Description& description, Profile& profile) {
  if (!describe_heap(description, profile)) describe_sums(description, profile);
}

bool PprofColumns::describe_heap(const Description& description, Profile& profile) {
  HeapRecording heap{.is_from_agent = false, .tool = std::string(description.tool)};
  heap.lacking.set();
  for (size_t index = 0; index < description.types.size(); ++index) {
    const std::string_view name = description.types[index].name;
    if (name.empty()) continue;
    const auto* kind = std::ranges::find(kHeapColumnKinds, name, &HeapColumnKind::name);
    if (kind == kHeapColumnKinds.end() ||
        !is_one_of(description.types[index].unit, {"bytes", "count", ""}) ||
        (!heap_columns_.empty() && kind->mode != heap.mode)) {
      heap_columns_.clear();
      return false;
    }
    heap_columns_.push_back({index, static_cast<size_t>(kind - kHeapColumnKinds.begin())});
    heap.mode = kind->mode;
    if (kind->part) heap.set_lacking(*kind->part, false);
    heap.has_mapped_peaks |= name == "mapped_space";
  }
  using enum HeapPart;
  const bool is_whole_pair = heap.has(kTotalBytes) && heap.has(kTotalBlocks);
  if (heap.mode == HeapMode::kHeap
          ? !heap.has(kTotalBytes) && !heap.has(kExitBytes) && !heap.has(kPeakBytes)
          : !is_whole_pair) {
    heap_columns_.clear();
    return false;
  }
  // Only sonde writes a peak, and it does so at the end.
  heap.is_snapshot = !heap.has(kPeakBytes);
  // The error of an estimate depends on the size of the blocks.
  if (description.period > 1 && description.period_type.unit == "bytes" &&
      heap.has(kTotalBytes) == heap.has(kTotalBlocks) &&
      heap.has(kExitBytes) == heap.has(kExitBlocks)) {
    heap.sample_bytes = std::min<int64_t>(description.period, INT32_MAX);
  }
  profile.heap = heap;
  return true;
}

void PprofColumns::describe_sums(const Description& description, Profile& profile) {
  const std::vector<pprof::ValueType>& types = description.types;
  const auto find_column = [&](std::string_view name) {
    return std::ranges::find(sum_columns_, name, [](const SumColumn& column) {
      return std::string_view(column.event.name);
    });
  };
  for (size_t index = 0; index < types.size(); ++index) {
    if (types[index].name.empty()) continue;
    SampledEvent event = event_of_type(types[index]);
    if (find_column(event.name) != sum_columns_.end() ||
        (event.name == kFoldedEventName && types.size() > 1)) {
      event = {.name = fmt::format("{}_{}", repair_utf8(types[index].name), index),
               .sum = ns_per_unit(types[index].unit) ? Sum::kTime : Sum::kCount};
    }
    sum_columns_.push_back({index, event, ns_per_unit(types[index].unit).value_or(1)});
  }
  if (sum_columns_.empty()) fail("it has no type of sample");
  const auto index_of = [&](std::string_view name) {
    const auto column = find_column(name);
    return column == sum_columns_.end() ? std::nullopt : std::optional(column->index);
  };
  const int64_t period_ns = scaled(std::max<int64_t>(description.period, 0),
                                   ns_per_unit(description.period_type.unit).value_or(1));
  const Sum periodic = period_ns > 1 ? event_of_type(description.period_type).sum : Sum::kNone;
  if (periodic == Sum::kCpuTime && index_of("samples") && !index_of("cpu")) {
    sum_columns_.push_back(
        {*index_of("samples"), {.name = "cpu", .sum = Sum::kCpuTime}, period_ns});
  }
  // With several events, "samples" counts those of all.
  const bool has_one_event = std::ranges::count_if(types, [](const pprof::ValueType& type) {
                               return type.name.starts_with(pprof::kEventPrefix);
                             }) <= 1;
  const Sum sampled = index_of("cpu") ? Sum::kCpuTime : Sum::kWallTime;
  for (SumColumn& column : sum_columns_) {
    SampledEvent& event = column.event;
    if (event.sum == Sum::kWaitTime) column.count_index = index_of("contentions");
    if (event.sum == sampled && has_one_event) column.count_index = index_of("samples");
    if (event.sum == periodic && event.sum == sampled) event.interval_ns = period_ns;
    event.has_counts = column.count_index || (event.interval_ns != 0 && !index_of("samples"));
  }
  // pprof shows the last type, unless the file names one.
  const auto rank_of = [&](const SumColumn& column) {
    const bool is_default =
        column.event.sum != Sum::kSamples && types[column.index].name == description.default_type;
    return is_default                          ? 0
           : column.event.sum == Sum::kCpuTime ? 1
           : column.index + 1 == types.size()  ? 2
                                               : 3;
  };
  std::ranges::stable_sort(sum_columns_, {}, rank_of);
  for (const SumColumn& column : sum_columns_) profile.events.add(column.event);
}

void PprofColumns::add_row(Thread& thread, StackId stack, std::span<const int64_t> values) const {
  for (size_t at = 0; at < sum_columns_.size(); ++at) {
    const SumColumn& column = sum_columns_[at];
    const int64_t sum = scaled(values[column.index], column.scale);
    if (sum == 0) continue;
    const int64_t interval_ns = column.event.interval_ns;
    const int64_t count = column.count_index ? values[*column.count_index]
                          : interval_ns != 0 ? (sum + interval_ns / 2) / interval_ns
                                             : 1;
    thread.samples.push_back(
        {.period = static_cast<uint64_t>(sum),
         .stack = stack,
         .event = EventId(at),
         .count = static_cast<uint32_t>(std::clamp<int64_t>(count, 1, UINT32_MAX))});
  }
  if (heap_columns_.empty()) return;
  HeapRow row{.site = {stack}};
  bool has_accesses = false;
  for (const auto& [index, figure] : heap_columns_) {
    kHeapColumnKinds[figure].figure(row) = values[index];
    has_accesses |= kHeapColumnKinds[figure].name == "read_space";
  }
  if (has_accesses) row.site.accesses = row.accesses;
  if (!row.site.is_empty()) thread.heap_sites.push_back(std::move(row.site));
  if (row.mapped_bytes != 0) {
    thread.mapping_sites.push_back({.stack = stack, .at_peak = {row.mapped_bytes}});
  }
}

}  // namespace sonde
