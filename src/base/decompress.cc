#include "base/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include <memory>

#include "base/error.h"

namespace sonde {

void decompress_into(Compression compression, Bytes compressed, std::span<uint8_t> plain) {
  if (compression == Compression::kZstd) {
    const size_t size =
        ZSTD_decompress(plain.data(), plain.size(), compressed.data(), compressed.size());
    if (size != plain.size()) fail("damaged zstd data");
    return;
  }
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  if (libdeflate_zlib_decompress(inflater.get(), compressed.data(), compressed.size(), plain.data(),
                                 plain.size(), nullptr) != LIBDEFLATE_SUCCESS) {
    fail("damaged zlib data");
  }
}

std::vector<uint8_t> decompress_xz(Bytes compressed) {
  constexpr size_t kLargestPlainBytes = 1024 * kMiB;
  for (size_t size = 8 * compressed.size() + kKiB; size < kLargestPlainBytes; size *= 4) {
    std::vector<uint8_t> plain(size);
    uint64_t memory_limit = kLargestPlainBytes;
    size_t consumed = 0;
    size_t produced = 0;
    const lzma_ret result =
        lzma_stream_buffer_decode(&memory_limit, 0, nullptr, compressed.data(), &consumed,
                                  compressed.size(), plain.data(), &produced, plain.size());
    plain.resize(produced);
    if (result == LZMA_OK) return plain;
    if (result != LZMA_BUF_ERROR) break;
  }
  fail("damaged xz data");
}

ZstdStream::ZstdStream() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
}

size_t ZstdStream::read(std::span<uint8_t> plain) {
  ZSTD_inBuffer in{input_.data(), input_.size(), 0};
  ZSTD_outBuffer out{plain.data(), plain.size(), 0};
  do {
    if (ZSTD_isError(ZSTD_decompressStream(context_.get(), &out, &in))) fail("damaged zstd data");
  } while (in.pos < in.size && out.pos < out.size);
  input_ = input_.subspan(in.pos);
  return out.pos;
}

}  // namespace sonde
