#include "os/installation.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace sonde {

// On an old system, the tarball's launcher runs sonde through a loader of its own.
std::string own_program_path() {
  const std::string path = resolve_links("/proc/self/exe");
  const bool is_loader = path.ends_with("/fallback/ld.so");
  return is_loader ? directory_name(directory_name(path)) + "/bin/sonde" : path;
}

std::string find_installed_file(std::string_view name) {
  const std::string home = directory_name(resolve_links("/proc/self/exe"));
  const std::string libraries = directory_name(home) + "/lib/sonde";
  for (const std::string& directory : {home, libraries}) {
    std::string path = fmt::format("{}/{}", directory, name);
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  fail("cannot find {} in {} or {}; it comes with sonde, and must be copied with it", name, home,
       libraries);
}

PreloadableLibrary::PreloadableLibrary(std::string_view name) : path_(find_installed_file(name)) {
  if (path_.find_first_of(" :$") == std::string::npos) return;
  std::string link = fmt::format("{}/{}", spare_.emplace().path(), name);
  if (symlink(path_.c_str(), link.c_str()) != 0) fail("cannot make {}: {}", link, errno_text());
  path_ = std::move(link);
}

std::string find_program(const std::string& name, std::string_view search_path) {
  const auto can_run = [](const std::string& path) {
    std::error_code error;
    return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, error);
  };
  if (contains(name, "/")) return can_run(name) ? name : "";
  while (!search_path.empty()) {
    const std::string_view directory = take_until(search_path, ':');
    std::string path = fmt::format("{}/{}", directory.empty() ? "." : directory, name);
    if (can_run(path)) return path;
  }
  return {};
}

}  // namespace sonde
