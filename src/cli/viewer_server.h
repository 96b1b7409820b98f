#pragma once

#include <functional>

#include "base/writer.h"
#include "model/profile.h"
#include "session/options.h"

namespace sonde {

// If a browser cannot load that much JSON: says so, and how to make a smaller profile of the file
// at `path`, which is empty if there is none.
void warn_if_too_large(uint64_t json_bytes, const std::string& path, bool is_heap);

// Both serve the viewer and the HTML report, and run until a signal ends them.
// With `loaded_path`, it warns of a profile that is too large. Otherwise saving has done so.
void serve_profile(const Profile& profile, const ServerOptions& options, const FileFinder& finder,
                   const std::optional<std::string>& loaded_path = std::nullopt);
// `write_report` is called only if the report is asked for.
void serve_json(const std::function<void(Writer&)>& write_json, Table<ModuleId, Module> modules,
                const std::function<void(Writer&)>& write_report, const ServerOptions& options,
                const FileFinder& finder);

}  // namespace sonde
