#pragma once

#include <map>
#include <set>

#include "event/event.h"
#include "ingest/jit_unwind_tables.h"
#include "ingest/options.h"
#include "ingest/task_state.h"
#include "model/code_files.h"
#include "model/profile.h"

namespace sonde {

// Holds on to the files that programs write for profilers: jitdumps, perf maps and marker files.
// A program announces the first and the last by mapping them.
class AuxFileTracker {
 public:
  AuxFileTracker(Profile& profile, const SourceInfo& source, const IngestOptions& options)
      : profile_(profile), source_(source), options_(options) {}

  static bool is_aux_file(std::string_view path);
  void on_aux_file(const Event& event, const MappingEvent& mapping, const ThreadState& thread);
  void on_generated_code(const Event& event, const ProcessState& process);
  void on_fork(const Event& event, const ProcessState& process);

  // Takes over the files of `survivors`, once `earlier` has finished.
  void continue_from(AuxFileTracker& earlier, const Survivors& survivors);

  // Both are for when the recording has ended. If it `goes_on`, a last line may be unfinished.
  void add_markers(bool goes_on);
  GeneratedCode take_generated_code(const ProcessState& state);

 private:
  struct ProcessFiles {
    std::set<std::string> seen_paths;
    std::vector<UniqueFd> jitdumps;
    std::shared_ptr<JitUnwindTables> unwind_tables;
    // As the process sees them.
    UniqueFd tmp_directory;
    std::optional<int32_t> own_pid;
    std::optional<UniqueFd> perf_map;  // once it was sought
    bool is_java_without_frame_pointers = false;
  };

  struct MarkerFile {
    ProcessId process;
    ThreadId thread;
    UniqueFd fd;
    uint64_t read_bytes = 0;
    std::string later_lines;  // which were read, and are of the next window
  };

  UniqueFd open_aux_file(std::vector<std::string> paths, std::string_view name);
  const UniqueFd& perf_map_of(const ProcessState& state);

  Profile& profile_;
  const SourceInfo& source_;
  const IngestOptions& options_;
  std::map<ProcessId, ProcessFiles> files_;
  std::vector<MarkerFile> marker_files_;
};

}  // namespace sonde
