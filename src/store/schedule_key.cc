#include "store/schedule_key.h"

#include "store/json_columns.h"

namespace sonde {
namespace {

constexpr std::array kCoverageKeys = std::to_array<std::pair<std::string_view, bool Coverage::*>>({
    {"switches", &Coverage::switches},
    {"sleepStates", &Coverage::sleep_states},
    {"wakeups", &Coverage::wakeups},
    {"allCpus", &Coverage::all_cpus},
    {"faults", &Coverage::faults},
    {"majorFaults", &Coverage::major_faults},
    {"memoryGrowth", &Coverage::memory_growth},
});
// In the order of their enums.
constexpr std::array<std::string_view, 8> kStateNames = {
    "running", "woken", "preempted", "sleeping", "blocked", "other", "unknown", "ended"};
constexpr std::array<std::string_view, 12> kWaitKindNames = {
    "other",     "lock", "disk", "network", "sleep", "child",
    "pageFault", "cpu",  "idle", "join",    "poll",  "crowded"};
constexpr std::array<std::string_view, 4> kMemoryPartNames = {"file", "anonymous", "swap",
                                                              "shared"};

void write_thread_schedule(const Thread& thread, JsonWriter& json) {
  json.field("faults", thread.faults.all);
  json.field("majorFaults", thread.faults.major);
  json.key("spans").object([&] { write_spans(thread.spans, json); });
  json.key("holders").object([&] {
    write_times(thread.holders, &HolderSighting::time_ns, json);
    json.key("thread").values(thread.holders,
                              [](const HolderSighting& sighting) { return sighting.holder; });
  });
  json.key("growth").object([&] {
    write_times(thread.growth, &MemoryGrowth::time_ns, json);
    json.key("bytes").values(thread.growth,
                             [](const MemoryGrowth& growth) { return growth.bytes; });
    json.key("stack").values(thread.growth,
                             [](const MemoryGrowth& growth) { return growth.stack; });
  });
}

void read_thread_schedule(JsonValue key, const Profile& profile, Thread& thread) {
  thread.faults = {key["faults"].integer(), key["majorFaults"].integer()};
  thread.spans = read_spans(key["spans"], profile);

  std::vector<int64_t> times = read_times(key["holders"]);
  const std::vector<int64_t> holders = read_column(key["holders"], "thread", times.size());
  for (size_t i = 0; i < times.size(); ++i) {
    thread.holders.push_back(
        {times[i], ThreadId(checked_index(holders[i], profile.threads.size(), "thread"))});
  }
  times = read_times(key["growth"]);
  const std::vector<int64_t> bytes = read_column(key["growth"], "bytes", times.size());
  const std::vector<int64_t> stacks = read_column(key["growth"], "stack", times.size());
  for (size_t i = 0; i < times.size(); ++i) {
    thread.growth.push_back({times[i], bytes[i], optional_id(stacks[i], profile.stacks, "stack")});
  }
}

// The times are the start and the end of each idle stretch in turn.
void write_cpu_record(const CpuRecord& cpu, JsonWriter& json) {
  json.field("cpu", cpu.cpu);
  json.field("unknownNs", cpu.unknown_ns);
  json.field("droppedEvents", cpu.dropped_events);
  json.field("dropsOfUnknownSize", cpu.drops_of_unknown_size);
  std::vector<int64_t> edges;
  for (const Range<int64_t>& stretch : cpu.idle) {
    edges.insert(edges.end(), {stretch.begin, stretch.end});
  }
  write_times(edges, std::identity(), json);
}

CpuRecord read_cpu_record(JsonValue key) {
  CpuRecord cpu{static_cast<int32_t>(key["cpu"].integer()),
                {},
                key["unknownNs"].integer(),
                key["droppedEvents"].integer(),
                key["dropsOfUnknownSize"].integer()};
  const std::vector<int64_t> edges = read_times(key);
  for (size_t i = 0; i + 1 < edges.size(); i += 2) cpu.idle.push_back({edges[i], edges[i + 1]});
  return cpu;
}

}  // namespace

// A thread can have millions of spans, and few that differ in anything but time.
void write_spans(std::span<const StateSpan> spans, JsonWriter& json) {
  std::vector<const StateSpan*> shapes;
  HashMap<std::tuple<RunState, WaitKind, int16_t, StackId, ThreadId, bool>, size_t> shape_indexes;
  write_times(spans, &StateSpan::start_ns, json);
  json.key("shape").values(spans, [&](const StateSpan& span) {
    const auto [entry, is_new] = shape_indexes.try_emplace(
        {span.state, span.kind, span.cpu, span.stack, span.waker, span.stack_is_estimated},
        shapes.size());
    if (is_new) shapes.push_back(&span);
    return entry->second;
  });
  json.key("shapes").objects(shapes, [&](const StateSpan* span) {
    json.field("state", kStateNames[static_cast<size_t>(span->state)]);
    if (span->kind != WaitKind::kOther) {
      json.field("kind", kWaitKindNames[static_cast<size_t>(span->kind)]);
    }
    if (span->cpu != -1) json.field("cpu", span->cpu);
    if (span->stack) json.field("stack", span->stack);
    if (span->waker) json.field("waker", span->waker);
    if (span->stack_is_estimated) json.field("estimated", true);
  });
}

std::vector<StateSpan> read_spans(JsonValue table, const Profile& profile) {
  std::vector<StateSpan> shapes;
  for (const JsonValue& shape : table["shapes"].items()) {
    const auto index = [&](const char* key) { return shape[key].optional_integer().value_or(-1); };
    shapes.push_back({.stack = optional_id(index("stack"), profile.stacks, "stack"),
                      .waker = optional_id(index("waker"), profile.threads, "thread"),
                      .cpu = static_cast<int16_t>(index("cpu")),
                      .state = enum_named<RunState>(shape["state"], kStateNames),
                      .kind = shape["kind"] ? enum_named<WaitKind>(shape["kind"], kWaitKindNames)
                                            : WaitKind::kOther,
                      .stack_is_estimated = shape["estimated"].is_true()});
  }
  const std::vector<int64_t> times = read_times(table);
  const std::vector<int64_t> indexes = read_column(table, "shape", times.size());
  std::vector<StateSpan> spans(times.size());
  for (size_t i = 0; i < spans.size(); ++i) {
    spans[i] = shapes[checked_index(indexes[i], shapes.size(), "shape")];
    spans[i].start_ns = times[i];
  }
  return spans;
}

void write_memory_points(std::span<const MemoryPoint> points, JsonWriter& json) {
  write_times(points, &MemoryPoint::time_ns, json);
  for (size_t part = 0; part < kMemoryPartNames.size(); ++part) {
    json.key(kMemoryPartNames[part]).values(points, [&](const MemoryPoint& point) {
      return point.bytes[part];
    });
  }
}

std::vector<MemoryPoint> read_memory_points(JsonValue key) {
  std::vector<MemoryPoint> points;
  for (const int64_t time_ns : read_times(key)) points.push_back({time_ns});
  for (size_t part = 0; part < kMemoryPartNames.size(); ++part) {
    const std::vector<int64_t> bytes = read_column(key, kMemoryPartNames[part], points.size());
    for (size_t i = 0; i < bytes.size(); ++i) points[i].bytes[part] = bytes[i];
  }
  return points;
}

void write_coverage(const Coverage& coverage, JsonWriter& json) {
  json.key("coverage").object([&] {
    for (const auto& [name, member] : kCoverageKeys) json.field(name, coverage.*member);
  });
}

Coverage read_coverage(JsonValue key) {
  Coverage coverage;
  for (const auto& [name, member] : kCoverageKeys) {
    coverage.*member = key["coverage"][name].is_true();
  }
  return coverage;
}

void write_schedule_key(const Profile& profile, JsonWriter& json) {
  write_coverage(profile.coverage, json);
  json.key("cpus").objects(profile.cpus,
                           [&](const CpuRecord& cpu) { write_cpu_record(cpu, json); });
  json.key("threads").objects(profile.threads,
                              [&](const Thread& thread) { write_thread_schedule(thread, json); });
  json.key("memory").objects(profile.processes, [&](const Process& process) {
    json.field("peakResidentBytes", process.peak_resident_bytes);
    write_memory_points(process.memory, json);
  });
}

void read_schedule_key(JsonValue key, Profile& profile) {
  profile.coverage = read_coverage(key);
  for (const JsonValue& cpu : key["cpus"].items()) profile.cpus.push_back(read_cpu_record(cpu));
  const std::vector<JsonValue> threads = items_for_each_row(key, "threads", profile.threads.size());
  for (const ThreadId id : profile.threads.ids()) {
    read_thread_schedule(threads[id.index()], profile, profile.threads[id]);
  }
  const std::vector<JsonValue> memory = items_for_each_row(key, "memory", profile.processes.size());
  for (const ProcessId id : profile.processes.ids()) {
    profile.processes[id].peak_resident_bytes =
        memory[id.index()]["peakResidentBytes"].optional_integer();
    profile.processes[id].memory = read_memory_points(memory[id.index()]);
  }
}

}  // namespace sonde
