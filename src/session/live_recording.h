#pragma once

#include "passes/span_folding.h"
#include "session/pipeline.h"
#include "session/progress_file.h"
#include "session/supervisor.h"
#include "session/window_keeper.h"

namespace sonde {

class HeapSource;

// One live recording, from the launch or attach to the program's end. Call `record`,
// `save` and `see_program_out` in turn. Until the last returns, signals go to the program.
class LiveRecording {
 public:
  // Throws if the output could not be written.
  LiveRecording(const LaunchOptions& options, Observer& observer);

  // Each leaves a finished profile, or throws an error that names the partial file.
  void record(const RecordOptions& options);
  void record(const HeapOptions& options);

  // For `options.windows`. The profile is then that of the result.
  WindowKeeper::Result record_windows(const RecordOptions& options);

  Profile& profile() { return profile_; }
  const FileFinder& finder() const { return finder_; }

  // Returns the size of the JSON. On failure, saves the profile elsewhere before throwing,
  // since a recording may not be repeatable.
  size_t save();

  struct Exit {
    int status = 0;                 // the program's; 0 if none was started
    bool was_told_to_exit = false;  // by a signal that means that nobody waits for a viewer
  };
  Exit see_program_out();

 private:
  // Where the events of a sampler go.
  struct Destination {
    EventSink& sink;
    std::function<void(int64_t clock_ns)> start_at;
    std::function<void()> after_delivery;
  };

  void sample(const RecordOptions& options, const Destination& destination);
  // Call while handling `error`.
  [[noreturn]] void rethrow_naming_partial_file(const std::exception& error);
  void follow_heap(int32_t pid, const std::string& agent_path, HeapSource& source,
                   Ingestor& ingestor);
  void seal_segment_if_due(Ingestor& ingestor);
  std::string save_elsewhere();

  const MakingOptions& making_;
  Observer& observer_;
  const FileFinder finder_;
  Profile profile_;
  SpanBudget span_budget_;
  int64_t next_seal_ns_;
  std::optional<ProgressFile> progress_;
  std::optional<Supervisor> supervisor_;
};

}  // namespace sonde
