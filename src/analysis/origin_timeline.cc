#include "analysis/origin_timeline.h"

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"

namespace sonde {
namespace {

constexpr int64_t kLatestMergedNs = int64_t{1} << 56;

// Moves the times of one origin.
struct TimeShift {
  int64_t distance_ns = 0;
  std::optional<int64_t> end_ns;  // the origin's new one, if the profile goes on after it

  void move(int64_t& time_ns) const {
    const int64_t moved_ns = std::clamp(time_ns, -kLatestMergedNs, kLatestMergedNs) + distance_ns;
    time_ns = std::clamp<int64_t>(moved_ns, 0, kLatestMergedNs);
  }
  template <class Row>
  void move(std::vector<Row>& rows, int64_t Row::*time_ns) const {
    for (Row& row : rows) move(row.*time_ns);
  }
  // Nothing is known of a task after its own recording.
  void move(Lifetime& lifetime) const {
    move(lifetime.start_ns);
    if (lifetime.end_ns) {
      move(*lifetime.end_ns);
    } else if (end_ns) {
      lifetime.end_ns = std::max(*end_ns, lifetime.start_ns);
    }
  }
  void move(Thread& thread) const {
    move(thread.lifetime);
    for (size_t i = 0; i < thread.samples.size(); ++i) move(thread.samples.time_ns_at(i));
    for (Marker& marker : thread.markers) {
      move(marker.start_ns);
      if (marker.end_ns) move(*marker.end_ns);
    }
    move(thread.spans, &StateSpan::start_ns);
    move(thread.holders, &HolderSighting::time_ns);
    move(thread.growth, &MemoryGrowth::time_ns);
    move(thread.heap_sites, &HeapSite::first_time_ns);
    for (HeapSite& site : thread.heap_sites) move(site.changes, &LiveChange::time_ns);
    move(thread.mapping_sites, &HeapSite::first_time_ns);
  }
};

// Gives each origin its new span, and the recording its start and duration.
Table<OriginId, TimeShift> arrange_origins(Profile& profile) {
  std::vector<OriginId> order;
  for (const OriginId id : profile.origins.ids()) order.push_back(id);
  std::ranges::stable_sort(order, {}, [&](OriginId id) {
    const int64_t start_unix_ms = profile.origins[id].start_unix_ms;
    return start_unix_ms > 0 ? start_unix_ms : INT64_MAX;
  });
  Table<OriginId, TimeShift> shifts(order.size());
  int64_t end_ns = 0;
  const Origin* previous = nullptr;
  for (const OriginId id : order) {
    Origin& origin = profile.origins[id];
    int64_t begin_ns = end_ns;
    if (previous && origin.start_unix_ms > 0) {
      const int64_t later_ms =
          std::min(origin.start_unix_ms - previous->start_unix_ms, kLatestMergedNs / kNsPerMs);
      begin_ns = std::min(end_ns, previous->span_ns.begin + later_ms * kNsPerMs);
    }
    shifts[id].distance_ns = begin_ns - origin.span_ns.begin;
    origin.span_ns = {begin_ns, origin.span_ns.end + shifts[id].distance_ns};
    end_ns = std::max(end_ns, origin.span_ns.end);
    if (end_ns > kLatestMergedNs) fail("together the profiles last past the limit of 2 years");
    previous = &origin;
  }
  for (const OriginId id : order) {
    const int64_t own_end_ns = profile.origins[id].span_ns.end;
    if (own_end_ns < end_ns) shifts[id].end_ns = own_end_ns;
  }
  profile.recording.start_unix_ms = profile.origins[order.front()].start_unix_ms;
  profile.recording.duration_ns = end_ns;
  return shifts;
}

}  // namespace

void place_origins(Profile& profile) {
  const Table<OriginId, TimeShift> shifts = arrange_origins(profile);
  // DHAT's times are instructions, which have no place on the timeline.
  const bool has_heap_times = profile.heap && profile.heap->time_unit == "ns";
  if (has_heap_times) {
    profile.heap->end_time = std::max(profile.heap->end_time, profile.recording.duration_ns);
  }
  for (Process& process : profile.processes) {
    const TimeShift& shift = shifts[process.origin];
    shift.move(process.lifetime);
    shift.move(process.memory, &MemoryPoint::time_ns);
    shift.move(process.heap, &HeapPoint::time_ns);
    if (has_heap_times) shift.move(process.heap_peak_time);
  }
  for (Thread& thread : profile.threads) {
    shifts[profile.processes[thread.process].origin].move(thread);
  }
}

}  // namespace sonde
