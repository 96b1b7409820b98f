#pragma once

#include <functional>
#include <vector>

#include "base/json_writer.h"
#include "model/profile.h"

// What is written only so that the Firefox Profiler can draw it. It is worked out from what the
// "sonde" key holds exactly, and is skipped when a file is read back.

namespace sonde {

struct TimelineSample {
  int64_t time_ns = 0;
  StackId stack;
  uint32_t cpu_delta_us = 0;
  int64_t weight = 1;
};

// For each event, whether its samples are in the timeline. The viewer has one kind of sample, so
// those of the others become markers with a stack.
std::vector<bool> choose_timeline_events(const Profile& profile);
int64_t timeline_interval_ns(const Profile& profile);

using VisitTimelineSample = std::function<void(const TimelineSample&)>;

// In time order: the thread's samples of `timeline_events`; and with `wait_interval_ns`, samples
// that stand for its waits, with one unit of weight for each interval waited. They are made anew
// for each column, because a list of them would take more memory than the profile.
void for_each_timeline_sample(const Thread& thread, const std::vector<bool>& timeline_events,
                              std::optional<int64_t> wait_interval_ns,
                              const VisitTimelineSample& visit);

// One for each stack, with its count as the weight.
std::vector<TimelineSample> make_folded_samples(const Thread& thread);
// One for each site, at its first allocation and with its bytes as the weight.
std::vector<TimelineSample> make_heap_samples(const Thread& thread);
// The table from which the viewer shows what was allocated, freed and retained.
void write_native_allocations(const Thread& thread, JsonWriter& json);

// The viewer slows down with many markers, so the shortest states are left out of a long trace.
// Returns the least duration that is shown; none if the recording has no states worth marking.
std::optional<int64_t> shortest_marked_state_ns(const Profile& profile);

// The "counters" of the file: a track for each part of each process's memory.
void write_memory_counters(const Profile& profile, const Table<ProcessId, std::string>& pids,
                           JsonWriter& json);

}  // namespace sonde
