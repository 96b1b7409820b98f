#pragma once

#include <functional>

#include "base/writer.h"
#include "model/profile.h"
#include "report/html/html_report.h"
#include "session/options.h"

namespace sonde {

// Warns if a browser cannot load `json_bytes`, and says how to thin the profile. `path` is empty if
// the profile is in no file.
void warn_if_too_large(uint64_t json_bytes, const std::string& path, bool is_heap);

using ReportWriter = std::function<void(const SourceReader&, Writer&)>;

// Both serve the viewer and the HTML report, and run until a signal ends them.
// With `loaded_path`, it warns of a profile that is too large. Otherwise saving has done so.
void serve_profile(const Profile& profile, const ServerOptions& options, const FileFinder& finder,
                   const std::optional<std::string>& loaded_path = std::nullopt);
// `write_report` is called only if the report is asked for.
void serve_json(const std::function<void(Writer&)>& write_json, Table<ModuleId, Module> modules,
                const ReportWriter& write_report, const ServerOptions& options,
                const FileFinder& finder);

}  // namespace sonde
