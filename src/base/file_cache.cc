#include "base/file_cache.h"

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/environment.h"

namespace sonde {
namespace {

namespace fs = std::filesystem;

// Under sudo, HOME may still be the user's. Root must neither trust that folder nor leave files
// there.
void make_private_directories(const fs::path& path) {
  struct stat status {};
  if (!path.has_relative_path() || stat(path.c_str(), &status) == 0) return;
  make_private_directories(path.parent_path());
  if (stat(path.parent_path().c_str(), &status) == 0 && status.st_uid == geteuid()) {
    mkdir(path.c_str(), S_IRWXU);
  }
}

// Through a small buffer, since the pages of a mapping would count as our memory.
bool has_right_checksum(int fd) {
  constexpr uint32_t kSumWithOwnChecksum = 0x2144df1c;  // a property of CRC-32
  std::vector<uint8_t> buffer(128 * kKiB);
  uint32_t sum = 0;
  while (const size_t size = read_fully(fd, buffer).value_or(0)) {
    sum = crc32_gzip_refl(sum, buffer.data(), size);
  }
  return sum == kSumWithOwnChecksum;
}

}  // namespace

std::string user_cache_directory() {
  const std::string_view base = environment_value("XDG_CACHE_HOME");
  return base.empty() ? fmt::format("{}/.cache/sonde", environment_value("HOME"))
                      : fmt::format("{}/sonde", base);
}

UniqueFd FileCache::open_directory() const {
  UniqueFd fd(open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status {};
  const bool is_private = fstat(fd.get(), &status) == 0 && status.st_uid == geteuid() &&
                          (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? std::move(fd) : UniqueFd();
}

bool FileCache::contains(const std::string& key) const {
  return faccessat(open_directory().get(), key.c_str(), R_OK, 0) == 0;
}

std::optional<Blob> FileCache::load(const std::string& key) const {
  const UniqueFd directory = open_directory();
  const UniqueFd fd = open_regular_file(key, directory.get());
  if (!fd) return std::nullopt;
  if (!has_right_checksum(fd.get())) {
    unlinkat(directory.get(), key.c_str(), 0);
    return std::nullopt;
  }
  futimens(fd.get(), nullptr);
  return Blob::from_file(fd.get());
}

// The file gets its name only once it is whole, so nothing is left if we are killed.
void FileCache::store(const std::string& key, Bytes content) const {
  rlimit file_limit{};
  getrlimit(RLIMIT_FSIZE, &file_limit);
  const uint64_t size = content.size() + kChecksumBytes;
  if (size > std::min<uint64_t>(limit_bytes_ / 2, file_limit.rlim_cur)) return;
  make_private_directories(directory_);
  const UniqueFd directory = open_directory();
  const UniqueFd fd(openat(directory.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  std::error_code ignored;
  // On a disk that is nearly full, the profile needs the room.
  if (!fd || fs::space(directory_, ignored).available < 2 * limit_bytes_) return;
  make_room(size);
  const uint32_t sum = crc32_gzip_refl(0, content.data(), content.size());
  if (write_fully(fd.get(), as_text(content)) &&
      write_fully(fd.get(), {reinterpret_cast<const char*>(&sum), sizeof sum})) {
    linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", fd.get()).c_str(), directory.get(),
           key.c_str(), AT_SYMLINK_FOLLOW);
  }
}

void FileCache::make_room(uint64_t needed_bytes) const {
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_, error)) {
    entries.emplace_back(entry.last_write_time(error), entry.path());
  }
  std::ranges::sort(entries, std::greater());
  for (const auto& [used_at, path] : entries) {
    const uint64_t size = fs::file_size(path, error);
    needed_bytes += error ? 0 : size;
    if (needed_bytes > limit_bytes_) fs::remove(path, error);
  }
}

}  // namespace sonde
