#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"

struct ZSTD_DCtx_s;

namespace sonde {

enum class Compression { kZlib, kZstd };

// Throws unless `compressed` expands to exactly `plain.size()` bytes.
void decompress_into(Compression compression, Bytes compressed, std::span<uint8_t> plain);

std::vector<uint8_t> decompress_xz(Bytes compressed);

// Undoes one zstd stream that arrives in pieces.
class ZstdStream {
 public:
  ZstdStream();

  // Call only after `read` has left part of its buffer empty.
  void feed(Bytes compressed) { input_ = compressed; }
  // Returns how much of `plain` was filled. Throws if the data is damaged.
  size_t read(std::span<uint8_t> plain);
  bool is_inside_frame() const { return is_inside_frame_; }

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
  bool is_inside_frame_ = false;
  Bytes input_;
};

// Reads the content of a compressed file.
class Unpacker {
 public:
  virtual ~Unpacker() = default;

  // Fills `buffer` unless the data ends first. A file that is cut short just ends early, which
  // the reader of its content reports.
  virtual size_t read(std::span<uint8_t> buffer) = 0;
  // How many were read from the file so far.
  virtual uint64_t compressed_bytes() const = 0;
  // Whether the file has ended in the middle of its data.
  bool is_cut_short() const { return is_cut_short_; }

 protected:
  bool is_cut_short_ = false;
};

class ZstdReader final : public Unpacker {
 public:
  // `head` holds the bytes that were already read from `fd`.
  ZstdReader(int fd, const std::string& head);

  size_t read(std::span<uint8_t> buffer) override;
  uint64_t compressed_bytes() const override { return total_compressed_bytes_; }

 private:
  int fd_;
  ZstdStream stream_;
  std::vector<uint8_t> compressed_;
  uint64_t total_compressed_bytes_;
};

}  // namespace sonde
