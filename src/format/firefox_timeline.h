#pragma once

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

// Adds samples that stand for the thread's waits, one unit of weight for each interval waited, and
// keeps `samples` in time order.
void add_wait_samples(const Thread& thread, int64_t interval_ns,
                      std::vector<TimelineSample>& samples);

// One for each site, at its first allocation and with its bytes as the weight.
void add_heap_samples(const Thread& thread, std::vector<TimelineSample>& samples);
// The table from which the viewer shows what was allocated, freed and retained.
void write_native_allocations(const Thread& thread, JsonWriter& json);

// The viewer slows down with many markers, so the shortest states are left out of a long trace.
// Returns the least duration that is shown; none if the recording has no states worth marking.
std::optional<int64_t> shortest_marked_state_ns(const Profile& profile);

// The "counters" of the file: a track for each part of each process's memory.
void write_memory_counters(const Profile& profile, const Table<ProcessId, std::string>& pids,
                           JsonWriter& json);

}  // namespace sonde
