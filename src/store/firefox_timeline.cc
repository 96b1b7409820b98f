#include "store/firefox_timeline.h"

#include <algorithm>

#include "base/clock.h"

namespace sonde {
namespace {

// The viewer adds up changes, and ignores the first, so the curve starts with one of nothing.
template <class Point, class BytesOf>
void write_changes(const std::vector<Point>& points, BytesOf bytes_of, int64_t start_ns,
                   JsonWriter& json) {
  json.field("length", points.size() + 1);
  json.key("time").array([&] {
    json.value(JsonMilliseconds{std::min(start_ns, points[0].time_ns)});
    for (const Point& point : points) json.value(JsonMilliseconds{point.time_ns});
  });
  json.key("count").array([&] {
    int64_t previous = 0;
    json.value(0);
    for (const Point& point : points) {
      json.value(bytes_of(point) - std::exchange(previous, bytes_of(point)));
    }
  });
}

template <class Visit>
void for_each_wait_sample(const Thread& thread, int64_t interval_ns, Visit visit) {
  // Enough that selecting a part of a long wait gives about that part of its weight.
  constexpr int64_t kMostSamplesForEachWait = 16;
  int64_t unsampled_ns = interval_ns / 2;
  thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
    if (!is_waiting(span.state) || !span.stack) return;
    unsampled_ns += end_ns - span.start_ns;
    const int64_t weight = unsampled_ns / interval_ns;
    unsampled_ns %= interval_ns;
    const int64_t count = std::min(weight, kMostSamplesForEachWait);
    const int64_t step_ns = count < 2 ? 0 : (end_ns - 1 - span.start_ns) / (count - 1);
    for (int64_t i = 0; i < count; ++i) {
      visit({span.start_ns + i * step_ns, span.stack, 0,
             weight * (i + 1) / count - weight * i / count});
    }
  });
}

}  // namespace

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

int64_t timeline_interval_ns(const Profile& profile) {
  const auto clock = std::ranges::find_if(profile.events, &SampledEvent::measures_cpu);
  return clock != profile.events.end() && clock->interval_ns > 0 ? clock->interval_ns : kNsPerMs;
}

void for_each_timeline_sample(const Thread& thread, const std::vector<bool>& timeline_events,
                              std::optional<int64_t> wait_interval_ns,
                              const VisitTimelineSample& visit) {
  size_t next = 0;
  const auto visit_until = [&](int64_t time_ns) {
    for (; next < thread.samples.size() && thread.samples.time_ns_at(next) <= time_ns; ++next) {
      const Sample sample = thread.samples[next];
      if (!timeline_events[sample.event.index()]) continue;
      visit({sample.time_ns, sample.stack, sample.cpu_delta_us, sample.count});
    }
  };
  if (wait_interval_ns) {
    for_each_wait_sample(thread, *wait_interval_ns, [&](const TimelineSample& wait) {
      visit_until(wait.time_ns);
      visit(wait);
    });
  }
  visit_until(INT64_MAX);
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

std::vector<TimelineSample> make_folded_samples(const Thread& thread) {
  std::vector<TimelineSample> samples;
  for (const Sample& sample : thread.samples) {
    samples.push_back({sample.time_ns, sample.stack, 0, static_cast<int64_t>(sample.period)});
  }
  return samples;
}

std::vector<TimelineSample> make_heap_samples(const Thread& thread) {
  std::vector<TimelineSample> samples;
  for (const HeapSite& site : thread.heap_sites) {
    samples.push_back({site.first_time_ns, site.stack, 0, site.total.bytes});
  }
  std::ranges::stable_sort(samples, {}, &TimelineSample::time_ns);
  return samples;
}

// The viewer finds what is retained by pairing each release with an allocation at its address.
void write_native_allocations(const Thread& thread, JsonWriter& json) {
  struct Row {
    const HeapSite* site;
    int64_t bytes;
    size_t address;
  };
  std::vector<Row> rows;
  for (const HeapSite& site : thread.heap_sites) {
    const int64_t freed = site.total.bytes - site.at_exit.bytes;
    const size_t address = rows.size() + 1;
    if (freed > 0) rows.insert(rows.end(), {{&site, freed, address}, {&site, -freed, address}});
    if (site.at_exit.bytes > 0) rows.push_back({&site, site.at_exit.bytes, rows.size() + 1});
  }
  if (rows.empty()) return;
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.site->first_time_ns; });
  json.key("nativeAllocations").object([&] {
    json.field("length", rows.size());
    json.field("weightType", "bytes");
    json.key("time").values(
        rows, [](const Row& row) { return JsonMilliseconds{row.site->first_time_ns}; });
    json.key("weight").values(rows, [](const Row& row) { return row.bytes; });
    json.key("stack").values(rows, [](const Row& row) { return row.site->stack; });
    json.key("memoryAddress").values(rows, [](const Row& row) { return row.address; });
    json.key("threadId").values(rows, [&](const Row&) { return thread.tid; });
  });
}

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
      json.key("samples").object(
          [&] { write_changes(points, bytes_of, profile.processes[id].lifetime.start_ns, json); });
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

}  // namespace sonde
