#include "base/decompress.h"

#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"

namespace sonde {
namespace {

bool inflate_into(Bytes compressed, std::span<uint8_t> plain) {
  // ISA-L counts in 32 bits.
  constexpr size_t kStepBytes = 1024 * kMiB;
  const auto stream = std::make_unique<inflate_state>();
  isal_inflate_init(stream.get());
  stream->crc_flag = ISAL_ZLIB;
  while (stream->block_state != ISAL_BLOCK_FINISH) {
    stream->next_in = const_cast<uint8_t*>(compressed.data());
    stream->avail_in = std::min(compressed.size(), kStepBytes);
    stream->next_out = plain.data();
    stream->avail_out = std::min(plain.size(), kStepBytes);
    if (isal_inflate(stream.get()) != ISAL_DECOMP_OK) return false;
    if (stream->next_in == compressed.data() && stream->next_out == plain.data()) return false;
    compressed = compressed.subspan(stream->next_in - compressed.data());
    plain = plain.subspan(stream->next_out - plain.data());
  }
  return plain.empty();
}

}  // namespace

void decompress_into(Compression compression, Bytes compressed, std::span<uint8_t> plain) {
  if (compression == Compression::kZstd) {
    const size_t size =
        ZSTD_decompress(plain.data(), plain.size(), compressed.data(), compressed.size());
    if (size != plain.size()) fail("damaged zstd data");
  } else if (!inflate_into(compressed, plain)) {
    fail("damaged zlib data");
  }
}

std::vector<uint8_t> decompress_xz(Bytes compressed) {
  // It holds a symbol table, which shrinks to about a tenth.
  constexpr size_t kHighestRatio = 256;
  constexpr size_t kLargestPlainBytes = 1024 * kMiB;
  const size_t most_bytes = std::min(kMiB + kHighestRatio * compressed.size(), kLargestPlainBytes);
  for (size_t size = 8 * compressed.size() + kKiB;; size *= 4) {
    std::vector<uint8_t> plain(std::min(size, most_bytes));
    uint64_t memory_limit = kLargestPlainBytes;
    size_t consumed = 0;
    size_t produced = 0;
    const lzma_ret result =
        lzma_stream_buffer_decode(&memory_limit, 0, nullptr, compressed.data(), &consumed,
                                  compressed.size(), plain.data(), &produced, plain.size());
    plain.resize(produced);
    if (result == LZMA_OK) return plain;
    if (result != LZMA_BUF_ERROR && result != LZMA_MEMLIMIT_ERROR) fail("damaged xz data");
    if (result == LZMA_MEMLIMIT_ERROR || size >= most_bytes) {
      fail("xz data expands past the limit of {} to 1, or of 1 GiB", kHighestRatio);
    }
  }
}

ZstdStream::ZstdStream() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
}

size_t ZstdStream::read(std::span<uint8_t> plain) {
  ZSTD_inBuffer in{input_.data(), input_.size(), 0};
  ZSTD_outBuffer out{plain.data(), plain.size(), 0};
  do {
    const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) {
      fail("zstd data asks for a window past the limit of 128 MiB");
    }
    if (ZSTD_isError(result)) fail("damaged zstd data");
    if (in.pos + out.pos != 0) is_inside_frame_ = result != 0;
  } while (in.pos < in.size && out.pos < out.size);
  input_ = input_.subspan(in.pos);
  return out.pos;
}

ZstdReader::ZstdReader(int fd, const std::string& head)
    : fd_(fd), compressed_(head.begin(), head.end()), total_compressed_bytes_(head.size()) {
  stream_.feed(compressed_);
}

size_t ZstdReader::read(std::span<uint8_t> buffer) {
  size_t done = 0;
  while (!buffer.empty() && (done += stream_.read(buffer.subspan(done))) < buffer.size()) {
    compressed_.resize(128 * kKiB);
    const std::optional<size_t> count = read_fully(fd_, compressed_);
    if (!count) fail("{}", errno_text());
    stream_.feed(Bytes(compressed_).first(*count));
    total_compressed_bytes_ += *count;
    if (*count != 0) continue;
    is_cut_short_ = stream_.is_inside_frame();
    break;
  }
  return done;
}

}  // namespace sonde
