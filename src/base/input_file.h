#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "base/gzip.h"

namespace sonde {

// A file that the user named, read from front to back. "-" is stdin, and gzip is undone.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  // For messages.
  const std::string& name() const { return name_; }
  // Whether `path` leads to this very file.
  bool is_at(const std::string& path) const;

  // The first bytes of what is still unread; fewer at the end of the file.
  std::string_view peek(size_t size);
  // Fills `buffer` unless the file ends first.
  size_t read(std::span<uint8_t> buffer);
  std::string read_rest();
  // After `read_rest`, makes this what is still unread.
  void put_back(std::string content) { peeked_ = std::move(content); }
  // The whole content, as a file that allows seeking. Call it before any `read`. A pipe or a
  // gzipped file is first copied to a temporary file.
  UniqueFd to_seekable();
  int64_t modified_unix_ns() const { return file_modified_unix_ns(fd_.get()); }
  // 0 if it cannot be known before reading it all.
  uint64_t size_bytes() const { return gzip_ ? 0 : file_size(fd_.get()); }

 private:
  size_t read_source(std::span<uint8_t> buffer);

  std::string name_;
  UniqueFd fd_;
  std::unique_ptr<GzipReader> gzip_;
  std::string peeked_;
};

}  // namespace sonde
