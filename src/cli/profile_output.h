#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "cli/terminal.h"
#include "cli/viewer_server.h"
#include "session/live_recording.h"

// Where the output of a verb goes: the name of its file, the summary and the viewer.

namespace sonde {

// Saves it, and prints its summary. `recording` is the one that made it, if any.
void save_and_summarize(Profile& profile, const MakingOptions& options,
                        LiveRecording* recording = nullptr);

// A script must not hang on a server that it did not ask for.
bool should_serve(const MakingOptions& options);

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

// Replaces %p with our pid, %h with the host's name, %q{VAR} with that variable and %% with %. Any
// other % stays. Throws if a variable is unset or empty, since every rank would then get one name.
std::string expand_output_name(std::string_view pattern);

template <class Format>
Format format_by_extension(std::string_view path, Format otherwise,
                           std::initializer_list<std::pair<std::string_view, Format>> extensions) {
  for (const auto& [extension, format] : extensions) {
    if (path.ends_with(extension)) return format;
  }
  return otherwise;
}

// The format that a reader would expect of a file with this name, such as "HTML". Empty if the name
// promises none, or only text.
std::string_view format_promised_by(std::string_view path);

// Throws if the name is that of a report or an image.
void check_name_of_profile(std::string_view path);

}  // namespace sonde
