#pragma once

#include <optional>
#include <string>

#include "base/blob.h"
#include "base/file.h"

namespace sonde {

// Where sonde keeps what it can make or fetch again.
std::string user_cache_directory();

// Keeps bytes that are slow to compute for later runs of this user. Any number of processes may
// use it at once. If it is damaged, read-only or another user's, it only misses.
class FileCache {
 public:
  // Past `limit_bytes`, the entries that were used longest ago go.
  explicit FileCache(std::string directory = user_cache_directory() + "/symbols",
                     uint64_t limit_bytes = 512 * kMiB)
      : directory_(std::move(directory)), limit_bytes_(limit_bytes) {}

  // A key is a file name. `contains` does not check the entry.
  bool contains(const std::string& key) const;
  // The content, followed by `kChecksumBytes` more.
  std::optional<Blob> load(const std::string& key) const;
  void store(const std::string& key, Bytes content) const;

  static constexpr size_t kChecksumBytes = sizeof(uint32_t);

 private:
  UniqueFd open_directory() const;
  void make_room(uint64_t needed_bytes) const;

  std::string directory_;
  uint64_t limit_bytes_;
};

}  // namespace sonde
