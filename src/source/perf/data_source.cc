#include "source/perf/data_source.h"

#include <filesystem>
#include <list>
#include <memory>
#include <vector>

#include "base/blob.h"
#include "base/error.h"
#include "base/text.h"
#include "os/machine.h"
#include "source/perf/data_header.h"
#include "source/perf/group_counts.h"
#include "source/perf/record_merger.h"
#include "source/perf/record_stream.h"
#include "source/perf/sample_router.h"

namespace sonde {
namespace {

constexpr std::string_view kPerfMagic = "PERFILE2";
constexpr std::string_view kBigEndianPerfMagic = "2ELIFREP";
constexpr size_t kPipeHeaderBytes = 16;

// The records that perf itself writes among the kernel's.
enum ToolRecord : uint32_t {
  kEventRecord = 64,
  kTracingDataRecord = 66,
  kBuildIdRecord = 67,
  kFinishedRoundRecord = 68,
  kIdIndexRecord = 69,
  kAuxTraceRecord = 71,
  kThreadMapRecord = 73,
  kEventUpdateRecord = 78,
  kFeatureRecord = 80,
};

// For files that never mark a round, such as simpleperf's.
constexpr size_t kMostHeldChunks = 512 * kMiB / RecordSplitter::kChunkBytes;

bool is_kernel_mapping(Bytes record) {
  const perf_event_header header = header_of(record.data());
  return (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2) &&
         (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

bool names_running_task(Bytes record) {
  const perf_event_header header = header_of(record.data());
  return header.type == PERF_RECORD_COMM && !(header.misc & PERF_RECORD_MISC_COMM_EXEC);
}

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

// They are numbered from 0, so this has those that are missing too, up to the last that is there.
std::vector<std::string> names_of_parts(const std::string& directory) {
  uint16_t last = 0;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("data.")) continue;
    last = std::max(last, parse_integer<uint16_t>(name.substr(5)).value_or(0));
  }
  std::vector<std::string> names;
  for (size_t number = 0; number <= last; ++number) names.push_back(fmt::format("data.{}", number));
  return names;
}

class PerfDataReader {
 public:
  PerfDataReader(const PerfDataOptions& options, EventSink& sink, Diagnostics& diagnostics)
      : options_(options), sink_(sink), diagnostics_(diagnostics) {}

  void read_pipe(InputFile& input) {
    std::array<uint8_t, kPipeHeaderBytes> header{};
    input.read(header);
    RecordStream records(
        RecordSplitter([&](std::span<uint8_t> buffer) { return input.read(buffer); }));
    const std::string problem = read_records(records, input.size_bytes());
    finish(problem, kPipeHeaderBytes + records.consumed_bytes());
  }

  void read_file(int fd) {
    const DataRecords section = read_data_header(fd, metadata_, diagnostics_);
    has_rounds_ = !section.is_of_directory;
    const uint64_t start = std::min(section.offset, file_size(fd));
    const uint64_t present_bytes =
        std::min(section.size != 0 ? section.size : UINT64_MAX, file_size(fd) - start);
    RecordStream records(RecordSplitter(fd, {start, start + present_bytes}));
    std::string problem = read_records(records, file_size(fd));
    if (section.size == 0) {
      problem = "it is truncated, since its writer never finished it";
    } else if (problem.empty() && records.consumed_bytes() != section.size) {
      problem = "it is truncated";
    }
    if (section.is_of_directory) read_parts();
    finish(problem, section.offset + records.consumed_bytes());
  }

 private:
  // Returns what stopped it early, if anything did.
  std::string read_records(RecordStream& records, uint64_t total_bytes) {
    try {
      uint64_t reported_bytes = 0;
      while (const std::optional<Bytes> record = records.next()) {
        handle(*record, records.origin());
        if (options_.on_progress && records.consumed_bytes() - reported_bytes > kMiB) {
          reported_bytes = records.consumed_bytes();
          options_.on_progress(reported_bytes, total_bytes);
        }
      }
    } catch (const Error& error) {
      return fmt::format("it is damaged: {}", error.what());
    }
    return records.has_partial_record() ? "it is truncated in the middle of a record" : "";
  }

  // Each thread of `perf record --threads` has written a file, with no marks of rounds. They are
  // read side by side, so that what has to be released early is the oldest.
  void read_parts() {
    struct Part {
      Part(std::string file_name, UniqueFd file)
          : name(std::move(file_name)),
            fd(std::move(file)),
            records(RecordSplitter(fd.get(), {0, file_size(fd.get())})) {}

      std::string name;
      UniqueFd fd;
      RecordStream records;
      int64_t reached_ns = 0;
    };
    std::list<Part> parts;
    for (const std::string& name : names_of_parts(options_.directory)) {
      if (UniqueFd fd = open_regular_file(options_.directory + "/" + name)) {
        parts.emplace_back(name, std::move(fd));
      } else {
        fail("it is from `perf record --threads`, and needs {} beside it: {}", name, errno_text());
      }
    }
    if (!merger_) begin();
    while (!parts.empty()) {
      const auto part = std::ranges::min_element(parts, {}, &Part::reached_ns);
      std::string problem;
      try {
        if (read_a_chunk(part->records, part->reached_ns)) continue;
        if (part->records.has_partial_record()) problem = "it is truncated";
      } catch (const Error& error) {
        problem = fmt::format("it is damaged: {}", error.what());
      }
      if (!problem.empty()) {
        diagnostics_.note(
            fmt::format("Warning: reading {} stopped at byte {}: {}. What came before is here.",
                        part->name, part->records.consumed_bytes(), problem),
            BlindSpot::kUnfinished);
      }
      parts.erase(part);
    }
  }

  // Returns false at the end.
  bool read_a_chunk(RecordStream& records, int64_t& reached_ns) {
    for (size_t bytes = 0; bytes < RecordSplitter::kChunkBytes;) {
      const std::optional<Bytes> record = records.next();
      if (!record) return false;
      handle(*record, records.origin());
      bytes += record->size();
    }
    reached_ns = merger_->last_pushed_ns();
    return true;
  }

  void handle(Bytes record, RecordSplitter& origin) {
    const uint32_t type = header_of(record.data()).type;
    if (type < kEventRecord) return push(record, origin);
    ByteReader reader(record.subspan(sizeof(perf_event_header)));
    switch (type) {
      case kEventRecord: {
        const size_t size = ByteReader(reader).u64() >> 32;  // it follows the event's type
        const Bytes attributes = reader.take(size != 0 ? size : PERF_ATTR_SIZE_VER0);
        return metadata_.add_event(attributes, reader.take_rest());
      }
      case kFeatureRecord: {
        const uint64_t feature = reader.u64();
        return metadata_.add_feature(feature, reader.take_rest());
      }
      case kBuildIdRecord: return metadata_.add_build_id(record);
      case kEventUpdateRecord: return metadata_.update_event(reader.take_rest());
      case kIdIndexRecord: return early_records_.start_description();
      case kThreadMapRecord:
        early_records_.start_description();
        if (merger_ && is_described_late_) {
          diagnostics_.note(
              "Warning: the recording names its threads and mappings only at its end, which was "
              "too far to wait for, so some code has no names. Record without --tail-synthesize.");
        }
        return metadata_.add_thread_map(reader.take_rest());
      case kTracingDataRecord: {
        std::string tracing_data;
        origin.skip(reader.u32(), &tracing_data);
        return metadata_.add_tracing_data(as_bytes(tracing_data));
      }
      case kAuxTraceRecord: return origin.skip(reader.u64());
      case kFinishedRoundRecord: return finish_round();
      default: return;
    }
  }

  void push(Bytes record, const RecordSplitter& origin) {
    if (!merger_ && hold_back(record, origin)) return;
    if (!merger_) begin();
    if (origin.chunk().get() != current_chunk_) {
      current_chunk_ = origin.chunk().get();
      merger_->start_buffer(origin.chunk());
      if (merger_->held_buffer_count() > kMostHeldChunks) merger_->release_oldest_buffer();
    }
    merger_->push(record);
  }

  // Returns false once the records can be read as they come.
  bool hold_back(Bytes record, const RecordSplitter& origin) {
    // perf writes the kernel's mappings before the last of its own descriptions.
    const bool is_of_kernel = is_kernel_mapping(record);
    // Other writers have no kernel to describe, and open with a task. So may perf, but it also
    // stores its command line.
    const bool opens_with_task =
        !metadata_.has_command_line() && !is_described_late_ && names_running_task(record);
    if (is_of_kernel || opens_with_task) early_records_.start_description();
    is_described_late_ |= !early_records_.has_description();
    if (!(is_of_kernel || is_described_late_) || early_records_.chunk_count() > kMostHeldChunks) {
      return false;
    }
    early_records_.add(record, origin.chunk());
    return true;
  }

  // A round is one pass of perf over all rings, so two rounds in turn act as two rings.
  void finish_round() {
    // A deferred callchain comes when its thread wakes, which may be any number of rounds later.
    if (!merger_ || defers_callchains_ || !has_rounds_) return;
    merger_->finish_read(round_count_++ % 2);
    merger_->release();
  }

  void begin() {
    if (!metadata_.has_events()) fail("it describes no events");
    SourceInfo info = metadata_.finish(layouts_, diagnostics_);
    if (!options_.arch_name.empty()) info.arch_name = options_.arch_name;
    if (info.arch_name.empty()) info.arch_name = this_machine().arch_name;
    sink_.begin(info);
    shows_every_run_ = info.has_switches && !info.sees_all_cpus &&
                       std::ranges::any_of(info.events, &SampledEvent::measures_cpu);
    merger_.emplace(layouts_, arch_from_name(info.arch_name), 2, diagnostics_,
                    [this](Event& event, const RecordStamp& stamp) { deliver(event, stamp); });
    router_.emplace(metadata_.tracing(), sink_);
    defers_callchains_ = metadata_.defers_callchains();
    early_records_.hand_over(layouts_, *merger_);
  }

  // simpleperf dates the mapping of generated code to when it was compiled, which can be days
  // before the recording. So a mapping never starts the clock.
  void deliver(Event& event, const RecordStamp& stamp) {
    if (!std::holds_alternative<MappingEvent>(event.body)) has_started_ |= event.time_ns != 0;
    if (!has_started_) event.time_ns = 0;
    if (!GroupCounts::are_in(event, stamp)) return router_->route(event, stamp);
    group_counts_.split(event, stamp, std::bind_front(&SampleRouter::route, &*router_));
  }

  // A followed thread with neither a switch nor a sample was asleep from start to end. Of any other
  // thread, this look at it changes nothing.
  void add_unbroken_sleeps() {
    const bool has_gaps = diagnostics_.lost() != 0 || diagnostics_[Damage::kUncountedGaps] != 0;
    if (!shows_every_run_ || has_gaps) return;
    for (const int32_t tid : metadata_.followed_tids()) {
      if (tid > 0) sink_.on_event({.tid = tid, .body = BlockedEvent{}});
    }
  }

  void finish(const std::string& problem, uint64_t stop_offset) {
    if (!merger_ && !metadata_.has_events() && !problem.empty()) fail("{}", problem);
    if (!merger_) begin();
    merger_->finish();
    if (problem.empty()) return add_unbroken_sleeps();
    diagnostics_.note(
        fmt::format(
            "Warning: reading the recording stopped at byte {}: {}. What came before is here.",
            stop_offset, problem),
        BlindSpot::kUnfinished);
  }

  const PerfDataOptions& options_;
  EventSink& sink_;
  Diagnostics& diagnostics_;
  DataMetadata metadata_;
  RecordLayouts layouts_;
  GroupCounts group_counts_{layouts_};
  EarlyRecords early_records_;
  std::optional<RecordMerger> merger_;
  std::optional<SampleRouter> router_;
  const Blob* current_chunk_ = nullptr;
  size_t round_count_ = 0;
  bool is_described_late_ = false;
  bool defers_callchains_ = false;
  bool has_rounds_ = true;
  bool shows_every_run_ = false;
  bool has_started_ = false;
};

}  // namespace

bool looks_like_perf_data(InputFile& input) {
  const std::string_view magic = input.peek(kPerfMagic.size());
  return magic == kPerfMagic || magic == kBigEndianPerfMagic;
}

void read_perf_data(InputFile& input, const PerfDataOptions& options, EventSink& sink,
                    Diagnostics& diagnostics) {
  try {
    const std::string_view start = input.peek(kPipeHeaderBytes);
    if (start.starts_with(kBigEndianPerfMagic)) fail("it was recorded on a big-endian machine");
    if (start.size() < kPipeHeaderBytes) {
      fail("it ends at byte {}, inside the header", start.size());
    }
    PerfDataReader reader(options, sink, diagnostics);
    if (load_unaligned<uint64_t>(&as_bytes(start)[kPerfMagic.size()]) == kPipeHeaderBytes) {
      reader.read_pipe(input);
    } else {
      reader.read_file(input.to_seekable().get());
    }
  } catch (const Error& error) {
    fail("cannot import {}: {}", input.name(), error.what());
  }
}

}  // namespace sonde
