#pragma once

#include "binary/file_finder.h"
#include "cli/options.h"
#include "model/profile.h"

namespace sonde {

// Both serve the viewer, and run until a signal ends them.
void serve_profile(const Profile& profile, const ServerOptions& options, const FileFinder& finder);
void serve_json(std::string_view json, Table<ModuleId, Module> modules,
                const ServerOptions& options, const FileFinder& finder);

}  // namespace sonde
