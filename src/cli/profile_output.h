#pragma once

#include "binary/file_finder.h"
#include "cli/options.h"
#include "cli/program_run.h"
#include "model/profile.h"

// What the verbs that make a profile do with it.

namespace sonde {

// Returns the size of the JSON.
size_t save_profile(const Profile& profile, const std::string& path);

// Saves it, and prints its summary. If that fails it throws, but a recording, which has `progress`
// and may not be repeatable, is first saved elsewhere.
void save_and_summarize(Profile& profile, const MakingOptions& options,
                        ProgressFile* progress = nullptr);

// A script must not hang on a server that it did not ask for.
bool should_serve(const MakingOptions& options);

// Runs `record`, which must leave a symbolicated profile, and then saves and perhaps serves that.
// Returns the program's exit status.
int record_and_save(const LaunchOptions& launch, const MakingOptions& making,
                    const std::function<void(const FileFinder&, ProgramRun&, Profile&)>& record);

}  // namespace sonde
