#include "ingest/file_lookup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/environment.h"
#include "os/installation.h"

namespace sonde {
namespace {

// Any word is tried, so this opens nothing, mounts nothing, and takes a network's cached answer.
bool path_exists(const std::string& path) {
  struct statx status {};
  return statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
               0, &status) == 0;
}

}  // namespace

bool FileLookup::add_directory_of(int32_t pid) {
  constexpr size_t kMostDirectories = 4;
  std::error_code error;
  std::string directory = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), error);
  if (error) return false;
  std::erase(directories_, directory);
  directories_.push_front(std::move(directory));
  if (directories_.size() > kMostDirectories) directories_.pop_back();
  return true;
}

ExistingNames FileLookup::names_seen_by(std::optional<int32_t> pid) {
  return {[this, pid](std::string_view path) { return has_file(path, pid); },
          [this](std::string_view name) { return has_program(name); }};
}

bool FileLookup::has_file(std::string_view path, std::optional<int32_t> pid) const {
  if (path.empty()) return false;
  if (path_exists(std::string(path))) return true;
  // These two lead into a container, whose directories have other paths for us.
  const bool is_absolute = path.starts_with('/');
  if (pid && path_exists(fmt::format("/proc/{}/{}/{}", *pid, is_absolute ? "root" : "cwd", path))) {
    return true;
  }
  return !is_absolute && std::ranges::any_of(directories_, [&](const std::string& directory) {
    return path_exists(fmt::format("{}/{}", directory, path));
  });
}

bool FileLookup::has_program(std::string_view name) {
  constexpr size_t kMostRemembered = 1024;
  if (name.size() > NAME_MAX) return false;
  if (is_program_.size() == kMostRemembered) is_program_.clear();
  const auto [entry, is_new] = is_program_.try_emplace(std::string(name));
  if (is_new) entry->second = !find_program(entry->first, environment_value("PATH")).empty();
  return entry->second;
}

}  // namespace sonde
