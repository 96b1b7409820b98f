#include "store/firefox_thread_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/weight.h"
#include "store/firefox_code_writer.h"
#include "store/firefox_format.h"
#include "store/firefox_timeline.h"
#include "store/json_columns.h"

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

class ThreadWriter {
 public:
  ThreadWriter(const Profile& profile, const Table<ProcessId, std::string>& pids,
               const std::vector<bool>& timeline_events, JsonWriter& json)
      : profile_(profile),
        pids_(pids),
        timeline_events_(timeline_events),
        json_(json),
        shortest_state_ns_(shortest_marked_state_ns(profile)) {}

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
    const std::vector<TimelineSample> sums =
        is_folded(profile_) ? make_folded_samples(thread) : make_heap_samples(thread);
    const auto for_each_sample = [&](const VisitTimelineSample& visit) {
      if (!profile_.heap && !is_folded(profile_)) {
        return for_each_timeline_sample(thread, timeline_events_, wait_interval_ns, visit);
      }
      for (const TimelineSample& sample : sums) visit(sample);
    };
    streamed_table("samples", for_each_sample, [&](auto column) {
      int64_t previous_ns = 0;
      column("stack", [](const TimelineSample& sample) { return sample.stack; });
      column("timeDeltas", [&](const TimelineSample& sample) {
        return JsonMilliseconds{sample.time_ns - std::exchange(previous_ns, sample.time_ns)};
      });
      column("threadCPUDelta", [](const TimelineSample& sample) { return sample.cpu_delta_us; });
      column("weight", [](const TimelineSample& sample) { return sample.weight; });
      const bool is_bytes = profile_.heap && profile_.heap->mode != HeapMode::kAdHoc;
      json_.field("weightType", is_bytes ? "bytes" : "samples");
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
  UniqueIds unique_tids_;
};

}  // namespace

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
