#pragma once

#include <memory>
#include <span>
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

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
  Bytes input_;
};

}  // namespace sonde
