#include "base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/file.h"

namespace sonde {
namespace {

constexpr int kGzipWindowBits = 15 + 16;
constexpr size_t kBufferBytes = 128 * kKiB;
constexpr size_t kLargestStepBytes = 1024 * kMiB;  // zlib counts in 32 bits
// Profiles shrink to about a tenth, and a run of one byte to a thousandth.
constexpr uint64_t kHighestGzipRatio = 256;
constexpr uint64_t kBytesAtAnyRatio = 128 * kMiB;

}  // namespace

GzipWriter::GzipWriter(Writer& out)
    : out_(out), stream_(std::make_unique<z_stream>()), buffer_(kBufferBytes) {
  // The user is waiting, and higher levels take several times as long for a fifth less.
  if (deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, 8,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

GzipWriter::~GzipWriter() { deflateEnd(stream_.get()); }

void GzipWriter::write(std::string_view data) {
  for (size_t done = 0; done < data.size(); done += kLargestStepBytes) {
    deflate_all(data.substr(done, kLargestStepBytes), Z_NO_FLUSH);
  }
}

void GzipWriter::finish() { deflate_all({}, Z_FINISH); }

void GzipWriter::deflate_all(std::string_view data, int flush) {
  stream_->next_in = as_bytes(data).data();
  stream_->avail_in = data.size();
  do {
    stream_->next_out = buffer_.data();
    stream_->avail_out = buffer_.size();
    deflate(stream_.get(), flush);
    out_.write(as_text(Bytes(buffer_).first(buffer_.size() - stream_->avail_out)));
  } while (stream_->avail_out == 0);
}

GzipReader::GzipReader(int fd, const std::string& head)
    : fd_(fd), stream_(std::make_unique<z_stream>()), compressed_(head.begin(), head.end()) {
  if (inflateInit2(stream_.get(), kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  compressed_.resize(std::max(kBufferBytes, head.size()));
  stream_->next_in = compressed_.data();
  stream_->avail_in = head.size();
}

GzipReader::~GzipReader() { inflateEnd(stream_.get()); }

size_t GzipReader::read(std::span<uint8_t> buffer) {
  size_t done = 0;
  while (done < buffer.size()) {
    if (stream_->avail_in == 0) {
      const std::optional<size_t> count = read_fully(fd_, compressed_);
      if (!count) fail("{}", errno_text());
      stream_->next_in = compressed_.data();
      stream_->avail_in = *count;
    }
    stream_->next_out = buffer.data() + done;
    stream_->avail_out = std::min(buffer.size() - done, kMiB);
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    done = stream_->next_out - buffer.data();
    if (stream_->total_out > kBytesAtAnyRatio + kHighestGzipRatio * stream_->total_in) {
      fail("it expands past the limit for gzip, {} to 1; if you trust it, unpack it with gunzip",
           kHighestGzipRatio);
    }
    if (status == Z_BUF_ERROR) break;  // no input is left
    if (status == Z_STREAM_END) {
      // Another member may follow, and the limit is for all of them together.
      const std::pair totals(stream_->total_in, stream_->total_out);
      inflateReset(stream_.get());
      std::tie(stream_->total_in, stream_->total_out) = totals;
    } else if (status != Z_OK) {
      fail("damaged gzip data ({})", stream_->msg ? stream_->msg : "no detail");
    }
  }
  return done;
}

}  // namespace sonde
