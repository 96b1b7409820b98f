#include "format/firefox_timeline.h"

#include <algorithm>

namespace sonde {

void add_wait_samples(const Thread& thread, int64_t interval_ns,
                      std::vector<TimelineSample>& samples) {
  // Enough that selecting a part of a long wait gives about that part of its weight.
  constexpr int64_t kMostSamplesForEachWait = 16;
  const size_t cpu_sample_count = samples.size();
  int64_t unsampled_ns = interval_ns / 2;
  thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
    if (!is_waiting(span.state) || !span.stack) return;
    unsampled_ns += end_ns - span.start_ns;
    const int64_t weight = unsampled_ns / interval_ns;
    unsampled_ns %= interval_ns;
    const int64_t count = std::min(weight, kMostSamplesForEachWait);
    const int64_t step_ns = count < 2 ? 0 : (end_ns - 1 - span.start_ns) / (count - 1);
    for (int64_t i = 0; i < count; ++i) {
      samples.push_back({span.start_ns + i * step_ns, span.stack, 0,
                         weight * (i + 1) / count - weight * i / count});
    }
  });
  std::ranges::inplace_merge(samples, samples.begin() + cpu_sample_count, {},
                             &TimelineSample::time_ns);
}

std::optional<int64_t> shortest_marked_state_ns(const Profile& profile) {
  constexpr size_t kMostMarkers = 200'000;
  if (!profile.coverage.sleep_states) return std::nullopt;
  std::vector<int64_t> durations;
  for (const Thread& thread : profile.threads) {
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      durations.push_back(end_ns - span.start_ns);
    });
  }
  if (durations.size() <= kMostMarkers) return 0;
  std::ranges::nth_element(durations, durations.begin() + kMostMarkers, std::greater());
  return durations[kMostMarkers] + 1;
}

void write_memory_counters(const Profile& profile, const Table<ProcessId, std::string>& pids,
                           JsonWriter& json) {
  constexpr std::array kLabels = {"RSS: files", "RSS: anonymous", "Swapped out", "RSS: shared"};
  constexpr std::array kColors = {"teal", "orange", "red", "purple"};
  Table<ProcessId, ThreadId> first_threads(profile.processes.size());
  for (const ThreadId id : profile.threads.ids()) {
    ThreadId& first = first_threads[profile.threads[id].process];
    if (!first || (profile.threads[id].is_main && !profile.threads[first].is_main)) first = id;
  }
  const auto write_counter = [&](ProcessId id, size_t part) {
    const std::vector<MemoryPoint>& points = profile.processes[id].memory;
    json.field("name", kLabels[part]);
    json.field("category", "Memory");
    json.field("description", kLabels[part]);
    json.field("pid", pids[id]);
    json.field("mainThreadIndex", first_threads[id]);
    json.key("display").object([&] {
      json.field("graphType", "line-accumulated");
      json.field("unit", "bytes");
      json.field("color", kColors[part]);
      json.field("markerSchemaLocation", nullptr);
      json.field("sortWeight", 20 + part);
      json.field("label", kLabels[part]);
    });
    // The viewer adds up changes, and ignores the first, so the curve starts with one of nothing.
    json.key("samples").object([&] {
      json.field("length", points.size() + 1);
      json.key("time").array([&] {
        json.value(
            JsonMilliseconds{std::min(profile.processes[id].lifetime.start_ns, points[0].time_ns)});
        for (const MemoryPoint& point : points) json.value(JsonMilliseconds{point.time_ns});
      });
      json.key("count").array([&] {
        int64_t previous = 0;
        json.value(0);
        for (const MemoryPoint& point : points) {
          json.value(point.bytes[part] - std::exchange(previous, point.bytes[part]));
        }
      });
    });
  };
  json.key("counters").array([&] {
    for (const ProcessId id : profile.processes.ids()) {
      for (size_t part = 0; part < kLabels.size(); ++part) {
        const auto has_any = [&](const MemoryPoint& point) { return point.bytes[part] != 0; };
        if (first_threads[id] && std::ranges::any_of(profile.processes[id].memory, has_any)) {
          json.object([&] { write_counter(id, part); });
        }
      }
    }
  });
}

}  // namespace sonde
