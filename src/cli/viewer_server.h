#pragma once

#include <functional>

#include "model/profile.h"
#include "object/file_finder.h"
#include "session/options.h"

namespace sonde {

// Both serve the viewer and the HTML report, and run until a signal ends them.
// With `loaded_path`, it warns of a profile that is too large. Otherwise saving has done so.
void serve_profile(const Profile& profile, const ServerOptions& options, const FileFinder& finder,
                   const std::optional<std::string>& loaded_path = std::nullopt);
// `read_profile` is called only if the report is asked for.
void serve_json(std::string_view json, Table<ModuleId, Module> modules,
                const std::function<Profile()>& read_profile, const ServerOptions& options,
                const FileFinder& finder);

}  // namespace sonde
