#include "source/perf/data_metadata.h"

#include <algorithm>
#include <set>

#include "base/byte_reader.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "os/machine.h"
#include "source/perf/event_names.h"
#include "source/perf/simpleperf_symbols.h"

namespace sonde {
namespace {

enum Feature : uint64_t {
  kTracingData = 1,
  kBuildIds = 2,
  kHostName = 3,
  kKernelRelease = 4,
  kArchName = 6,
  kCommandLine = 11,
  kEventNames = 12,
  kProcessorLimits = 28,
  kClockReference = 29,
  kSimpleperfFiles = 128,
  kSimpleperfSettings = 129,
  kSimpleperfFilesAsProtobuf = 132,
};

constexpr uint16_t kBuildIdHasSize = 1U << 15;
constexpr uint64_t kUpdateOfName = 2;
// Events are compared pairwise. A kernel has about 3000 tracepoints.
constexpr size_t kMostEvents = 16384;

std::string read_counted_string(ByteReader& reader) {
  return std::string(text_before_nul(reader.take(reader.u32())));
}

EventCode code_of(const perf_event_attr& attributes) {
  return {attributes.type, attributes.config};
}

SampledEvent describe_event(const perf_event_attr& attributes, std::string name) {
  const EventCode code = code_of(attributes);
  SampledEvent event{.name = name.empty() ? event_name_from_code(code) : std::move(name)};
  constexpr int64_t kLongestPeriod = int64_t{1} << 56;
  const auto rate_or_period = static_cast<int64_t>(attributes.sample_period);
  if (rate_or_period <= 0 || rate_or_period > kLongestPeriod) return event;
  // Cycles become time only by the samples' timestamps, and those of the kernel alone never do.
  const bool are_timed_cycles = code.is_cycles() && attributes.freq && !attributes.exclude_user &&
                                (attributes.sample_type & PERF_SAMPLE_TIME);
  if (code.is_clock() || are_timed_cycles) {
    event.cpu_time =
        code.is_clock() ? SampledEvent::CpuTime::kPeriod : SampledEvent::CpuTime::kEstimated;
    event.interval_ns = attributes.freq ? kNsPerSecond / rate_or_period : rate_or_period;
  }
  return event;
}

// What `perf record --off-cpu` adds.
bool is_off_cpu_event(const perf_event_attr& attributes, std::string_view name) {
  return code_of(attributes) == EventCode{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT} &&
         name.starts_with("offcpu-time");
}

}  // namespace

bool DataMetadata::defers_callchains() const {
  // Older headers have no name for this bit of the flags, which follow `read_format`.
  constexpr uint64_t kDeferCallchainFlag = uint64_t{1} << 38;
  constexpr size_t kFlagsOffset = offsetof(perf_event_attr, read_format) + sizeof(uint64_t);
  return std::ranges::any_of(events_, [](const Described& event) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&event.attributes);
    return (load_unaligned<uint64_t>(bytes + kFlagsOffset) & kDeferCallchainFlag) != 0;
  });
}

void DataMetadata::add_event(Bytes attributes, Bytes ids) {
  if (events_.size() == kMostEvents) fail("it has more events than the limit of {}", kMostEvents);
  Described& event = events_.emplace_back();
  std::memcpy(&event.attributes, attributes.data(),
              std::min(attributes.size(), sizeof event.attributes));
  for (ByteReader reader(ids); reader.remaining() >= 8;) event.ids.push_back(reader.u64());
}

void DataMetadata::add_feature(uint64_t feature, Bytes bytes) {
  ByteReader reader(bytes);
  switch (feature) {
    case kTracingData: add_tracing_data(bytes); break;
    case kHostName: host_name_ = read_counted_string(reader); break;
    case kKernelRelease: kernel_release_ = read_counted_string(reader); break;
    case kArchName: info_.arch_name = read_counted_string(reader); break;
    case kCommandLine: read_command_line(bytes); break;
    case kEventNames: read_event_names(bytes); break;
    case kProcessorLimits: read_processor_limits(bytes); break;
    case kSimpleperfSettings: read_simpleperf_settings(bytes); break;
    case kSimpleperfFiles: read_simpleperf_files(bytes, info_); break;
    case kSimpleperfFilesAsProtobuf: read_simpleperf_protobuf_files(bytes, info_); break;
    case kClockReference: {
      reader.skip(8);  // a version, and the clock's id
      const uint64_t unix_ns = reader.u64();
      info_.unix_minus_clock_ns = static_cast<int64_t>(unix_ns - reader.u64());
      break;
    }
    case kBuildIds:
      while (!reader.at_end()) {
        const size_t size = ByteReader(reader).read<perf_event_header>().size;
        add_build_id(reader.take(size));
      }
      break;
    default: break;
  }
}

void DataMetadata::add_build_id(Bytes record) {
  ByteReader reader(record);
  const auto header = reader.read<perf_event_header>();
  reader.i32();  // the pid of a guest machine
  const Bytes field = reader.take(24);
  const size_t size = header.misc & kBuildIdHasSize ? std::min<size_t>(field[20], 20) : 20;
  const std::string build_id = to_hex(field.first(size));
  if (build_id.find_first_not_of('0') == std::string::npos) return;
  info_.build_ids.emplace(text_before_nul(reader.take_rest()), build_id);
}

void DataMetadata::update_event(Bytes body) {
  ByteReader reader(body);
  if (reader.u64() != kUpdateOfName) return;
  const uint64_t id = reader.u64();
  for (Described& event : events_) {
    if (std::ranges::count(event.ids, id) != 0) event.name = text_before_nul(reader.take_rest());
  }
}

// The threads that perf was told to follow. The id -1 stands for all.
void DataMetadata::add_thread_map(Bytes body) {
  ByteReader reader(body);
  constexpr size_t kEntryBytes = 24;  // the id, and a name
  const uint64_t count = reader.u64();
  has_no_target_ = count != 0 && ByteReader(reader).i32() == -1;
  followed_tids_.clear();
  while (followed_tids_.size() < count && reader.remaining() >= kEntryBytes) {
    followed_tids_.push_back(ByteReader(reader.take(kEntryBytes)).i32());
  }
}

// page-faults counts minor and major faults. Failing it, add both.
SampleRole DataMetadata::role_of(const perf_event_attr& attributes) const {
  const auto has_event = [&](uint64_t config) {
    return std::ranges::any_of(events_, [&](const Described& event) {
      return code_of(event.attributes) == EventCode{PERF_TYPE_SOFTWARE, config};
    });
  };
  if (attributes.type != PERF_TYPE_SOFTWARE) return {};
  const bool is_major = attributes.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
  const bool is_one_kind = is_major || attributes.config == PERF_COUNT_SW_PAGE_FAULTS_MIN;
  return {.counts_faults = has_event(PERF_COUNT_SW_PAGE_FAULTS)
                               ? attributes.config == PERF_COUNT_SW_PAGE_FAULTS
                               : is_one_kind && has_event(PERF_COUNT_SW_PAGE_FAULTS_MIN),
          .counts_major_faults = is_major};
}

void DataMetadata::describe_scheduling() {
  const bool starts_at_exec = std::ranges::any_of(
      events_, [](const Described& event) { return event.attributes.enable_on_exec; });
  // Old versions of perf, and simpleperf, write no map of threads.
  const bool is_system_wide = has_no_target_.value_or(!starts_at_exec && info_.symbols.empty());
  tracing_.kernel_release = kernel_release_;
  for (const Described& event : events_) {
    const perf_event_attr& attributes = event.attributes;
    const auto format =
        std::ranges::find(tracing_.formats, attributes.config, &TracepointFormat::id);
    if (attributes.type != PERF_TYPE_TRACEPOINT || !(attributes.sample_type & PERF_SAMPLE_RAW) ||
        format == tracing_.formats.end()) {
      continue;
    }
    info_.has_handovers |= format->name == "sched_switch";
    info_.has_wakeups |= format->name == "sched_waking" || format->name == "sched_wakeup";
  }
  info_.sees_all_cpus =
      is_system_wide && info_.has_cpus && (info_.has_switches || info_.has_handovers);
}

void DataMetadata::read_event_names(Bytes bytes) {
  ByteReader reader(bytes);
  const uint32_t count = reader.u32();
  const uint32_t attributes_bytes = reader.u32();
  for (size_t index = 0; index < std::min<size_t>(count, events_.size()); ++index) {
    reader.skip(attributes_bytes);
    const uint32_t id_count = reader.u32();
    events_[index].name = read_counted_string(reader);
    reader.take_array(id_count, sizeof(uint64_t));
  }
}

void DataMetadata::read_command_line(Bytes bytes) {
  has_command_line_ = true;
  ByteReader reader(bytes);
  for (uint32_t left = reader.u32(); left > 1; --left) {
    if (read_counted_string(reader) != "--") continue;
    info_.name = base_name(read_counted_string(reader));
    return;
  }
}

void DataMetadata::read_processor_limits(Bytes bytes) {
  ByteReader reader(bytes);
  for (uint32_t left = reader.u32(); left > 0; --left) {
    const std::string name = read_counted_string(reader);
    const std::optional<uint32_t> value = parse_integer<uint32_t>(read_counted_string(reader));
    if (name == "branches" && value) branch_depth_ = *value;
  }
}

// Pairs of strings. One has a line "NAME,TYPE,CONFIG" for each kind of event.
void DataMetadata::read_simpleperf_settings(Bytes bytes) {
  for (std::string_view rest = as_text(bytes); !rest.empty();) {
    const std::string_view key = take_until(rest, '\0');
    const std::string_view value = take_until(rest, '\0');
    if (key == "app_package_name") info_.name = value;
    if (key != "event_type_info") continue;
    for_each_line(value, [&](std::string_view line) {
      const std::string_view name = take_until(line, ',');
      const std::optional<uint32_t> type = parse_integer<uint32_t>(take_until(line, ','));
      const std::optional<uint64_t> config = parse_integer<uint64_t>(line);
      for (Described& event : events_) {
        if (type == event.attributes.type && config == event.attributes.config) event.name = name;
      }
    });
  }
}

// Two events must not both count the same time. Clocks come before cycles, and one may take user
// space and another the kernel. Cycles events may be several, one for each kind of core.
void DataMetadata::keep_one_measure_of_cpu() {
  using enum SampledEvent::CpuTime;
  if (std::ranges::count(info_.events, kPeriod, &SampledEvent::cpu_time) == 0) return;
  bool has_user = false;
  bool has_kernel = false;
  for (SampledEvent& event : info_.events) {
    const perf_event_attr& attributes =
        std::ranges::find(events_, event.name, &Described::name)->attributes;
    const bool overlaps =
        (has_user && !attributes.exclude_user) || (has_kernel && !attributes.exclude_kernel);
    if (event.cpu_time != kPeriod || overlaps) {
      event = {.name = event.name};
      continue;
    }
    has_user |= !attributes.exclude_user;
    has_kernel |= !attributes.exclude_kernel;
  }
}

// A tracepoint fires in the kernel, but says nothing of the time there.
void DataMetadata::find_whether_kernel_is_sampled() {
  const bool has_time = std::ranges::any_of(info_.events, &SampledEvent::measures_cpu);
  for (const Described& described : events_) {
    const perf_event_attr& attributes = described.attributes;
    const auto event = std::ranges::find(info_.events, described.name, &SampledEvent::name);
    if (event == info_.events.end() || (has_time && !event->measures_cpu())) continue;
    info_.kernel_sampled |= !attributes.exclude_kernel && code_of(attributes) != kDummyEvent;
  }
}

// Samples do not say for how long their event had a counter.
void DataMetadata::note_shared_counters(Diagnostics& diagnostics) const {
  constexpr size_t kFewestCounters = 4;
  std::set<std::pair<uint32_t, uint64_t>> codes;  // alike for each kind of core
  for (const Described& event : events_) {
    const EventCode code = code_of(event.attributes);
    if (code.is_hardware()) codes.emplace(code.type, code.config & PERF_HW_EVENT_MASK);
  }
  if (codes.size() <= kFewestCounters) return;
  diagnostics.note(fmt::format(
      "The recording has {} hardware events. If the processor had fewer counters, they were "
      "multiplexed and their figures are too low; the file does not say.",
      codes.size()));
}

SourceInfo DataMetadata::finish(RecordLayouts& layouts, Diagnostics& diagnostics) {
  for (Described& described : events_) {
    const perf_event_attr& attributes = described.attributes;
    if (described.name.empty() && attributes.type == PERF_TYPE_TRACEPOINT) {
      described.name = tracing_.names[attributes.config];
    }
    const SampledEvent event = describe_event(attributes, described.name);
    described.name = event.name;
    const auto add_layout = [&](const RecordLayout& layout) {
      const size_t index = layouts.add(layout);
      for (const uint64_t id : described.ids) layouts.add_id(id, index);
    };
    if (is_off_cpu_event(attributes, event.name)) {
      add_layout({attributes, 0, {.is_kept = false, .is_off_cpu_time = true}});
      continue;
    }
    const auto same_name = std::ranges::find(info_.events, event.name, &SampledEvent::name);
    const auto event_index = static_cast<uint32_t>(same_name - info_.events.begin());
    if (same_name == info_.events.end()) info_.events.push_back(event);
    const SampleRole role = role_of(attributes);
    add_layout({attributes, event_index, role, branch_depth_});

    info_.has_switches |= attributes.context_switch && (attributes.sample_type & PERF_SAMPLE_TIME);
    info_.counts_faults |= role.counts_faults;
    info_.counts_major_faults |= role.counts_major_faults;
    if (code_of(attributes) == kDummyEvent) continue;
    info_.has_cpus |= (attributes.sample_type & PERF_SAMPLE_CPU) != 0;
  }
  keep_one_measure_of_cpu();
  find_whether_kernel_is_sampled();
  note_shared_counters(diagnostics);
  info_.counts_major_faults &= info_.counts_faults;
  describe_scheduling();

  info_.host = repair_utf8(host_name_);
  const MachineIdentity here = this_machine();
  if (!kernel_release_.empty()) {
    const bool is_here = host_name_ == here.host_name && kernel_release_ == here.kernel_release;
    info_.where = is_here ? RecordedWhere::kThisMachine : RecordedWhere::kElsewhere;
    info_.system = "Linux " + kernel_release_;
  }
  return std::move(info_);
}

}  // namespace sonde
