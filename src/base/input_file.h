#pragma once

#include <memory>
#include <string>

#include "base/decompress.h"
#include "base/file.h"

namespace sonde {

// A file that the user named, read from front to back. "-" is stdin, and gzip and zstd are undone.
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
  // Of the bytes that `peek` has shown.
  void skip(size_t size);
  // So that a message can give the number that a line has in the file.
  size_t skipped_line_count() const { return skipped_line_count_; }
  // After `read_rest`, makes this what is still unread.
  void put_back(std::string content) { peeked_ = std::move(content); }
  // For content that repeats itself, and is never held whole.
  void allow_high_ratio() { highest_ratio_ = 32768; }
  // The whole content, as a file that allows seeking. Call it before any `read`. A pipe or a
  // compressed file is first copied to a temporary file.
  UniqueFd to_seekable();
  // Known only of a compressed file, once all of it is read.
  bool is_cut_short() const { return unpacker_ && unpacker_->is_cut_short(); }
  int64_t modified_unix_ns() const { return file_modified_unix_ns(fd_.get()); }
  // 0 if it cannot be known before reading it all.
  uint64_t size_bytes() const { return unpacker_ ? 0 : file_size(fd_.get()); }

 private:
  size_t read_unpacked(std::span<uint8_t> buffer);
  size_t read_source(std::span<uint8_t> buffer);

  std::string name_;
  UniqueFd fd_;
  std::unique_ptr<Unpacker> unpacker_;
  std::string_view packer_name_;
  uint64_t unpacked_bytes_ = 0;
  // Profiles shrink to about a tenth, and a run of one byte to a thousandth or less.
  uint64_t highest_ratio_ = 256;
  std::string peeked_;
  size_t skipped_bytes_ = 0;  // of those
  size_t skipped_line_count_ = 0;
};

}  // namespace sonde
