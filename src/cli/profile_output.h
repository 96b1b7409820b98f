#pragma once

#include "cli/terminal.h"
#include "cli/viewer_server.h"
#include "session/live_recording.h"

// What becomes of a new profile: the file, the summary and the viewer.

namespace sonde {

// Saves the profile and prints a summary. `recording` is its source, if live.
void save_and_summarize(Profile& profile, const MakingOptions& options,
                        LiveRecording* recording = nullptr);

// A script must not hang on a server that it did not ask for.
bool should_serve(const MakingOptions& options);

// For `options.windows`. It serves nothing. Returns the program's exit status.
int record_in_windows(const RecordOptions& options);

// Records, saves and perhaps serves the profile. Returns the program's exit status.
template <class Options>
int record_and_save(const Options& options) {
  const MakingOptions& making = options.making;
  LiveRecording recording(options, terminal());
  recording.record(options);
  save_and_summarize(recording.profile(), making, &recording);
  const auto [status, was_told_to_exit] = recording.see_program_out();
  if (!was_told_to_exit && should_serve(making)) {
    serve_profile(recording.profile(), making.server, recording.finder());
  }
  return status;
}

}  // namespace sonde
