#pragma once

#include <fcntl.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.h"

namespace sonde {

class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset();

 private:
  int fd_ = -1;
};

// Paths come from recordings, so one may name a FIFO or a device. This opens neither.
UniqueFd open_regular_file(const std::string& path, int directory_fd = AT_FDCWD);

// The absolute path with every link followed, or `path` itself if that fails.
std::string resolve_links(const std::string& path);

// Equal for two descriptors if they are the same file, unchanged.
std::string file_identity(int fd);

uint64_t file_size(int fd);
int64_t file_modified_unix_ns(int fd);

// Fills `buffer` unless the file ends first. Returns the byte count, or nothing with errno set.
std::optional<size_t> read_fully(int fd, std::span<uint8_t> buffer);
// Fewer than `size` bytes if the file ends first.
std::string read_at(int fd, uint64_t offset, uint64_t size);
// False, with errno set, if not all of it was written.
bool write_fully(int fd, std::string_view data);

// From the current position to the end. Works on /proc, whose files have no size.
std::optional<std::string> read_to_end(int fd);
std::optional<std::string> read_file(const std::string& path, int directory_fd = AT_FDCWD);

}  // namespace sonde
