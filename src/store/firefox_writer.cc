#include "store/firefox_writer.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/gzip.h"
#include "base/output_file.h"
#include "store/firefox_format.h"
#include "store/firefox_writer_parts.h"
#include "store/sonde_key.h"

namespace sonde {
namespace {

constexpr int kGeckoFormatVersion = 33;

// For the viewer's "Profile Info", since its tracks show only names and pids.
void write_origins(const Profile& profile, const Table<ProcessId, std::string>& pids,
                   JsonWriter& json) {
  Table<OriginId, std::string> first_pids(profile.origins.size());
  for (const ProcessId id : profile.processes.ids()) {
    const OriginId origin = profile.processes[id].origin;
    if (origin && first_pids[origin].empty()) first_pids[origin] = "pid " + pids[id];
  }
  json.key("extra").array([&] {
    json.object([&] {
      json.field("label", "Merged from");
      json.key("entries").objects(profile.origins.ids(), [&](OriginId id) {
        const Origin& origin = profile.origins[id];
        json.field("label", origin.file);
        json.field("format", "string");
        json.field("value", first_pids[id] + (origin.host.empty() ? "" : " on " + origin.host));
      });
    });
  });
}

void write_marker_schema(std::string_view type, const char* key, const char* label,
                         const char* format, JsonWriter& json) {
  json.object([&] {
    json.field("name", type);
    json.field("tableLabel", fmt::format("{{marker.data.{}}}", key));
    json.field("chartLabel", fmt::format("{{marker.data.{}}}", key));
    json.key("display").literal(type != kEventMarkerType
                                    ? R"(["marker-chart","marker-table","timeline-overview"])"
                                    : R"(["marker-chart","marker-table"])");
    json.key("fields").literal(
        fmt::format(R"([{{"key":"{}","label":"{}","format":"{}"}}])", key, label, format));
  });
}

void write_lib(const Profile& profile, const Module& module, JsonWriter& json) {
  for (const char* key : {"name", "debugName"}) json.field(key, module.name);
  for (const char* key : {"path", "debugPath"}) json.field(key, module.path);
  json.field("breakpadId", module.debug_id);
  json.field("codeId", module.build_id.empty() ? std::nullopt : std::optional(module.build_id));
  json.field("arch", profile.recording.arch_name);
}

void write_meta(const Profile& profile, const Table<ProcessId, std::string>& pids,
                JsonWriter& json) {
  const Recording& recording = profile.recording;
  json.field("version", kGeckoFormatVersion);
  json.field("preprocessedProfileVersion", kFirefoxFormatVersion);
  json.field("product", recording.name);
  json.field("oscpu", recording.system);
  json.field("abi", recording.arch_name);
  json.field("arguments", absl::StrJoin(recording.command, " "));
  json.field("interval", JsonMilliseconds{timeline_interval_ns(profile)});
  json.field("startTime", recording.start_unix_ms);
  json.field("profilingStartTime", 0);
  json.field("profilingEndTime", JsonMilliseconds{recording.duration_ns});
  json.field("processType", 0);
  json.field("stackwalk", 1);
  for (const char* flag : {"symbolicated", "usesOnlyOneStackType", "sourceCodeIsNotOnSearchfox"}) {
    json.field(flag, true);
  }
  json.key("sampleUnits").literal(R"({"time":"ms","eventDelay":"ms","threadCPUDelta":"µs"})");
  json.key("categories").objects(kCategoryStyles, [&](const CategoryStyle& style) {
    json.field("name", style.name);
    json.field("color", style.color);
    json.key("subcategories").literal(R"(["Other"])");
  });
  if (!profile.origins.empty()) write_origins(profile, pids, json);
  json.key("markerSchema").array([&] {
    write_marker_schema(kTextMarkerType, "text", "Details", "unique-string", json);
    write_marker_schema(kEventMarkerType, "period", "Occurrences", "integer", json);
    write_marker_schema(kStateMarkerType, "details", "Details", "string", json);
  });
}

// The viewer adds up changes, ignores the first, and draws a straight line from each to the next.
// So that a level holds, a change of nothing comes just before each real one, and at the end.
template <class Point, class BytesOf>
void write_changes(const std::vector<Point>& points, BytesOf bytes_of, Range<int64_t> lifetime_ns,
                   JsonWriter& json) {
  std::vector<LiveChange> changes{{std::min(lifetime_ns.begin, points[0].time_ns)}};
  const auto hold_until = [&](int64_t time_ns) {
    if (time_ns > changes.back().time_ns) changes.push_back({time_ns});
  };
  int64_t level_bytes = 0;
  for (const Point& point : points) {
    if (bytes_of(point) == level_bytes) continue;
    hold_until(std::max<int64_t>(point.time_ns, 0) - kNsPerUs);
    changes.push_back(
        {point.time_ns, bytes_of(point) - std::exchange(level_bytes, bytes_of(point))});
  }
  hold_until(std::max(lifetime_ns.end, points.back().time_ns));
  json.field("length", changes.size());
  json.key("time").values(changes,
                          [](const LiveChange& at) { return JsonMilliseconds{at.time_ns}; });
  json.key("count").values(changes, std::mem_fn(&LiveChange::bytes));
}

// A track for each part of each process's memory.
void write_memory_counters(const Profile& profile, const Table<ProcessId, std::string>& pids,
                           JsonWriter& json) {
  constexpr std::array kLabels = {"RSS: files",  "RSS: anonymous", "Swapped out",
                                  "RSS: shared", "Heap",           "Mapped outside malloc"};
  constexpr std::array kColors = {"teal", "orange", "red", "purple", "blue", "green"};
  Table<ProcessId, ThreadId> first_threads(profile.processes.size());
  for (const ThreadId id : profile.threads.ids()) {
    ThreadId& first = first_threads[profile.threads[id].process];
    if (!first || (profile.threads[id].is_main && !profile.threads[first].is_main)) first = id;
  }
  const auto write_counter = [&](ProcessId id, size_t style, const auto& points, auto bytes_of) {
    if (!first_threads[id] || std::ranges::none_of(points, bytes_of)) return;
    json.object([&] {
      json.field("name", kLabels[style]);
      json.field("category", "Memory");
      json.field("description", kLabels[style]);
      json.field("pid", pids[id]);
      json.field("mainThreadIndex", first_threads[id]);
      json.key("display").object([&] {
        json.field("graphType", "line-accumulated");
        json.field("unit", "bytes");
        json.field("color", kColors[style]);
        json.field("markerSchemaLocation", nullptr);
        json.field("sortWeight", 20 + style);
        json.field("label", kLabels[style]);
      });
      const auto& [start_ns, end_ns] = profile.processes[id].lifetime;
      const Range<int64_t> lifetime_ns{start_ns, end_ns.value_or(profile.recording.duration_ns)};
      json.key("samples").object([&] { write_changes(points, bytes_of, lifetime_ns, json); });
    });
  };
  json.key("counters").array([&] {
    for (const ProcessId id : profile.processes.ids()) {
      const Process& process = profile.processes[id];
      constexpr size_t kParts = std::tuple_size_v<MemoryBytes>;
      write_counter(id, kParts, process.heap, [](const HeapPoint& at) { return at.heap_bytes; });
      write_counter(id, kParts + 1, process.heap,
                    [](const HeapPoint& at) { return at.mapped_bytes; });
      for (size_t part = 0; part < kParts; ++part) {
        write_counter(id, part, process.memory,
                      [&](const MemoryPoint& at) { return at.bytes[part]; });
      }
    }
  });
}

// For each event, whether its samples are in the timeline. The viewer has one kind of sample, so
// those of the others become markers with a stack.
std::vector<bool> choose_timeline_events(const Profile& profile) {
  std::vector<bool> chosen;
  for (const SampledEvent& event : profile.events) chosen.push_back(event.measures_cpu());
  if (std::ranges::count(chosen, true) != 0) return chosen;
  size_t first = chosen.size();
  for (const Thread& thread : profile.threads) {
    for (const Sample& sample : thread.samples) {
      first = std::min<size_t>(first, sample.event.index());
    }
  }
  if (first < chosen.size()) chosen[first] = true;
  return chosen;
}

}  // namespace

size_t write_firefox_profile(const Profile& profile, Writer& out) {
  const Table<ProcessId, std::string> pids = make_unique_pids(profile);
  const std::vector<bool> timeline_events = choose_timeline_events(profile);
  CountingWriter counted(out);
  JsonWriter json(counted);
  json.object([&] {
    json.key("meta").object([&] { write_meta(profile, pids, json); });
    json.key("libs").objects(profile.modules,
                             [&](const Module& module) { write_lib(profile, module, json); });
    json.key("shared").object([&] { write_firefox_code(profile, json); });
    write_firefox_threads(profile, pids, timeline_events, json.key("threads"));
    write_memory_counters(profile, pids, json);
    write_sonde_key(profile, timeline_events, json);
  });
  json.finish();
  return counted.bytes();
}

size_t save_profile(const Profile& profile, const std::string& path) {
  OutputFile file(path);
  size_t json_bytes = 0;
  if (path.ends_with(".gz")) {
    GzipWriter gzip(file);
    json_bytes = write_firefox_profile(profile, gzip);
    gzip.finish();
  } else {
    json_bytes = write_firefox_profile(profile, file);
  }
  file.commit();
  return json_bytes;
}

}  // namespace sonde
