#pragma once

#include "model/profile.h"

// Which frames are a language's runtime or its libraries, and not the user's program.

namespace sonde {

// For a frame that was read from a runtime.
std::optional<Language> language_of(const Profile& profile, const Frame& frame);
bool has_frames_of(const Profile& profile, Language language);
bool is_in_node(const Profile& profile, const Frame& frame);
bool is_go_frame(const Profile& profile, const Frame& frame);

// Whether it is a function in the source of one of those languages, be it a library's. The summary
// counts what a runtime does for such a function as its own time.
bool is_source_frame(const Profile& profile, const Frame& frame);
bool has_source_frames(const Profile& profile);
// The runtime itself, its standard library, and installed packages.
bool is_runtime_library_frame(const Profile& profile, const Frame& frame);

// Go's scheduler sleeps, polls and parks for all goroutines at once.
bool is_in_go_scheduler(const Profile& profile, StackId stack);
// These wait on pipes, for a debugger or a signal.
bool is_helper_thread_of_dotnet(const Profile& profile, StackId stack);

}  // namespace sonde
