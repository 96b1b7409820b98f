#pragma once

#include <functional>

#include "session/live_recording.h"

// What the verbs that make a profile do with it.

namespace sonde {

// Saves it, and prints its summary. `recording` is the one that made it, if any.
void save_and_summarize(Profile& profile, const MakingOptions& options,
                        LiveRecording* recording = nullptr);

// A script must not hang on a server that it did not ask for.
bool should_serve(const MakingOptions& options);

// Calls `record`, and then saves and perhaps serves the profile.
// Returns the program's exit status.
int record_and_save(const LaunchOptions& launch, const MakingOptions& making,
                    const std::function<void(LiveRecording&)>& record);

}  // namespace sonde
