#include "analysis/run_joiner.h"

#include "analysis/profile_merger.h"

namespace sonde {

Profile join_runs(std::vector<Profile> recordings) {
  ProfileMerger merger;
  Diagnostics diagnostics;
  const int64_t start_unix_ms = recordings[0].recording.start_unix_ms;
  Table<OriginId, std::vector<Run>> runs;
  for (Profile& recording : recordings) {
    runs.add(recording.recording.runs);
    diagnostics.add(std::exchange(recording.diagnostics, {}));
    recording.recording.start_unix_ms = 0;  // so that they lie one after another
    merger.add(std::move(recording), "a run");
  }
  Profile joined = std::move(merger).finish();
  joined.diagnostics.add(diagnostics);
  joined.recording.start_unix_ms = start_unix_ms;
  for (const OriginId id : joined.origins.ids()) {
    const int64_t begin_ns = joined.origins[id].span_ns.begin;
    for (const Run& run : runs[id]) {
      joined.recording.runs.push_back(
          {{begin_ns + run.span_ns.begin, begin_ns + run.span_ns.end}, run.cpu_ns});
    }
  }
  joined.origins = {};
  for (Process& process : joined.processes) process.origin = {};
  return joined;
}

}  // namespace sonde
