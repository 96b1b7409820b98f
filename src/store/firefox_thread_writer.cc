#include <fmt/format.h>

#include <algorithm>

#include "analysis/selection.h"
#include "analysis/weight.h"
#include "base/clock.h"
#include "base/hash_map.h"
#include "store/firefox_format.h"
#include "store/firefox_writer_parts.h"

namespace sonde {
namespace {

enum MarkerPhase : int { kInstant, kInterval };

// The viewer merges tasks that have the same id, so a reused id gets a suffix.
class UniqueIds {
 public:
  std::string make(const std::string& id) {
    const int earlier = counts_[id]++;
    return earlier == 0 ? id : fmt::format("{}.{}", id, earlier);
  }
  std::string make(int32_t id) { return make(std::to_string(id)); }

 private:
  HashMap<std::string, int> counts_;
};

std::optional<JsonMilliseconds> optional_time(std::optional<int64_t> time_ns) {
  return time_ns ? std::optional(JsonMilliseconds{*time_ns}) : std::nullopt;
}

struct TimelineSample {
  int64_t time_ns = 0;
  StackId stack;
  uint32_t cpu_delta_us = 0;
  int64_t weight = 1;
};
using VisitTimelineSample = std::function<void(const TimelineSample&)>;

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

// In time order: the thread's samples of `timeline_events`; and with `wait_interval_ns`, samples
// that stand for its waits, with one unit of weight for each interval waited. They are made anew
// for each column, because a list of them would take more memory than the profile.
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

// One for each site, at its first allocation and with its bytes as the weight.
std::vector<TimelineSample> make_heap_samples(const Thread& thread, HeapFigure figure) {
  std::vector<TimelineSample> samples;
  for (const HeapSite& site : thread.heap_sites) {
    samples.push_back({site.first_time_ns, site.stack, 0, amount_of(site, figure).weight});
  }
  std::ranges::stable_sort(samples, {}, &TimelineSample::time_ns);
  return samples;
}

// The table from which the viewer shows what was allocated, freed and retained.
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
  write_table("nativeAllocations", rows, json, [&](auto column) {
    json.field("weightType", "bytes");
    column("time", [](const Row& row) { return JsonMilliseconds{row.site->first_time_ns}; });
    column("weight", [](const Row& row) { return row.bytes; });
    column("stack", [](const Row& row) { return row.site->stack; });
    column("memoryAddress", [](const Row& row) { return row.address; });
    column("threadId", same_in_each_row(thread.tid));
  });
}

// The viewer slows down with many markers, so the shortest states are left out of a long trace.
// Returns the least duration that is shown; none if the recording has no states worth marking.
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

// Only that of a heap, or of sums, matters.
Weight weight_in_viewer(const Profile& profile, const std::vector<bool>& timeline_events) {
  for (const Weight& weight : available_weights(profile)) {
    if (!weight.is_sum || timeline_events[weight.event.index()]) return weight;
  }
  return {};
}

class ThreadWriter {
 public:
  ThreadWriter(const Profile& profile, const Table<ProcessId, std::string>& pids,
               const std::vector<bool>& timeline_events, JsonWriter& json)
      : profile_(profile),
        pids_(pids),
        timeline_events_(timeline_events),
        json_(json),
        shortest_state_ns_(shortest_marked_state_ns(profile)),
        first_weight_(weight_in_viewer(profile, timeline_events)) {}

  void write_thread(const Thread& thread) {
    const Process& process = profile_.processes[thread.process];
    json_.field("name", thread.name);
    json_.field("isMainThread", thread.is_main);
    json_.field("tid", thread.is_cpu_track ? unique_tids_.make(thread.name)
                                           : unique_tids_.make(thread.tid));
    json_.field("pid", pids_[thread.process]);
    json_.field("processName", process.name);
    json_.field("processType", "default");
    json_.field("processStartupTime", JsonMilliseconds{process.lifetime.start_ns});
    json_.field("processShutdownTime", optional_time(process.lifetime.end_ns));
    json_.field("registerTime", JsonMilliseconds{thread.lifetime.start_ns});
    json_.field("unregisterTime", optional_time(thread.lifetime.end_ns));
    json_.key("pausedRanges").literal("[]");

    if (profile_.heap && profile_.heap->mode == HeapMode::kHeap) {
      write_native_allocations(thread, json_);
    }
    write_samples(thread);
    write_markers(thread);
  }

 private:
  // For rows that are worked out as they are written.
  template <class ForEachRow, class WriteColumns>
  void streamed_table(std::string_view name, ForEachRow for_each_row, WriteColumns write_columns) {
    size_t length = 0;
    for_each_row([&](const auto&) { ++length; });
    json_.key(name).object([&] {
      json_.field("length", length);
      write_columns([&](std::string_view column, auto project) {
        json_.key(column).array([&] {
          if (length != 0) for_each_row([&](const auto& row) { json_.value(project(row)); });
        });
      });
    });
  }

  void write_samples(const Thread& thread) {
    // Waits are times, and would not add up with the counts of some other event.
    const bool shows_waits = profile_.events.empty() || has_cpu_samples(profile_);
    const auto wait_interval_ns =
        shows_waits ? std::optional(timeline_interval_ns(profile_)) : std::nullopt;
    const std::vector<TimelineSample> heap_samples =
        make_heap_samples(thread, first_weight_.figure);
    const auto for_each_sample = [&](const VisitTimelineSample& visit) {
      if (profile_.holds_only_sums()) {
        // One for each stack, with its sum as the weight.
        for (const Sample& sample : thread.samples) {
          if (!timeline_events_[sample.event.index()]) continue;
          visit({sample.time_ns, sample.stack, 0, static_cast<int64_t>(sample.period)});
        }
      } else if (profile_.heap) {
        for (const TimelineSample& sample : heap_samples) visit(sample);
      } else {
        for_each_timeline_sample(thread, timeline_events_, wait_interval_ns, visit);
      }
    };
    streamed_table("samples", for_each_sample, [&](auto column) {
      int64_t previous_ns = 0;
      column("stack", [](const TimelineSample& sample) { return sample.stack; });
      column("timeDeltas", [&](const TimelineSample& sample) {
        return JsonMilliseconds{sample.time_ns - std::exchange(previous_ns, sample.time_ns)};
      });
      column("threadCPUDelta", [](const TimelineSample& sample) { return sample.cpu_delta_us; });
      const Unit unit = profile_.heap || first_weight_.is_sum ? first_weight_.unit() : Unit::kCount;
      if (unit == Unit::kNanoseconds || unit == Unit::kMillionths) {
        column("weight", [](const TimelineSample& sum) { return JsonMilliseconds{sum.weight}; });
      } else {
        column("weight", [](const TimelineSample& sample) { return sample.weight; });
      }
      json_.field("weightType", unit == Unit::kBytes         ? "bytes"
                                : unit == Unit::kNanoseconds ? "tracing-ms"
                                                             : "samples");
    });
  }

  struct MarkerRow {
    Marker marker;
    const Sample* sample = nullptr;
    const StateSpan* span = nullptr;
  };

  void for_each_marker(const Thread& thread,
                       const std::function<void(const MarkerRow&)>& visit) const {
    for (const Marker& marker : thread.markers) visit({marker});
    if (std::ranges::count(timeline_events_, false) != 0) {
      for (const Sample& sample : thread.samples) {
        if (timeline_events_[sample.event.index()]) continue;
        visit({{event_name_index(profile_, sample.event), {}, sample.time_ns}, &sample});
      }
    }
    if (!shortest_state_ns_) return;
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      if (span.state == RunState::kEnded || span.folded_count != 0 ||
          end_ns - span.start_ns < *shortest_state_ns_) {
        return;
      }
      visit({{state_name_index(profile_, span.state), {}, span.start_ns, end_ns}, nullptr, &span});
    });
  }

  void write_markers(const Thread& thread) {
    const auto for_each_row = [&](const auto& visit) { for_each_marker(thread, visit); };
    streamed_table("markers", for_each_row, [&](auto column) {
      column("name", [](const MarkerRow& row) { return row.marker.name; });
      column("startTime",
             [](const MarkerRow& row) { return JsonMilliseconds{row.marker.start_ns}; });
      column("endTime", [](const MarkerRow& row) { return optional_time(row.marker.end_ns); });
      column("phase",
             [](const MarkerRow& row) { return int{row.marker.end_ns ? kInterval : kInstant}; });
      column("category", same_in_each_row(0));
      json_.key("data").array([&] {
        for_each_row([&](const MarkerRow& row) { json_.object([&] { write_marker_data(row); }); });
      });
    });
  }

  void write_marker_data(const MarkerRow& row) {
    if (const StateSpan* span = row.span) {
      json_.field("type", kStateMarkerType);
      json_.field("details", span->waker      ? "woken by " + profile_.threads[span->waker].name
                             : span->cpu >= 0 ? fmt::format("CPU {}", span->cpu)
                                              : "");
      return;
    }
    json_.field("type", row.sample ? kEventMarkerType : kTextMarkerType);
    if (!row.sample) {
      json_.field("text", row.marker.text ? row.marker.text : row.marker.name);
      return;
    }
    json_.field("period", row.sample->period);
    if (row.sample->stack) {
      json_.key("cause").object([&] { json_.field("stack", row.sample->stack); });
    }
  }

  const Profile& profile_;
  const Table<ProcessId, std::string>& pids_;
  const std::vector<bool>& timeline_events_;
  JsonWriter& json_;
  std::optional<int64_t> shortest_state_ns_;
  Weight first_weight_;
  UniqueIds unique_tids_;
};

}  // namespace

int64_t timeline_interval_ns(const Profile& profile) {
  const auto clock = std::ranges::find_if(profile.events, &SampledEvent::measures_cpu);
  return clock != profile.events.end() && clock->interval_ns > 0 ? clock->interval_ns : kNsPerMs;
}

Table<ProcessId, std::string> make_unique_pids(const Profile& profile) {
  UniqueIds unique;
  Table<ProcessId, std::string> pids;
  for (const Process& process : profile.processes) pids.add(unique.make(process.pid));
  return pids;
}

void write_firefox_threads(const Profile& profile, const Table<ProcessId, std::string>& pids,
                           const std::vector<bool>& timeline_events, JsonWriter& json) {
  ThreadWriter writer(profile, pids, timeline_events, json);
  json.objects(profile.threads, [&](const Thread& thread) { writer.write_thread(thread); });
}

}  // namespace sonde
