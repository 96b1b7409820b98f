#pragma once

#include <map>

#include "event/event.h"
#include "ingest/options.h"
#include "ingest/task_state.h"
#include "model/stack_index.h"

namespace sonde {

// Knows how long each thread has run, and on which CPU.
class CpuTracker {
 public:
  CpuTracker(Profile& profile, const SourceInfo& source, const IngestOptions& options);

  void on_switch(const Event& event, bool is_out, ThreadState& thread);
  // Fills in the sample's CPU times.
  void on_sample(const Event& event, ThreadState& thread, Sample& sample);
  // Adds the tracks for each CPU, and markers of when threads ran, if they were asked for.
  void finish(StackIndex& index);

 private:
  struct CpuTrack {
    std::vector<std::pair<ThreadId, size_t>> samples;
    std::vector<Marker> markers;
  };

  void mark_runs();

  Profile& profile_;
  const bool has_switches_;
  const bool wants_tracks_;
  const bool wants_markers_;
  const bool is_trace_;  // its CPU tracks have no samples, only markers
  std::map<int32_t, CpuTrack> tracks_;
};

}  // namespace sonde
