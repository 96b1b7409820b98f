#include "base/gzip.h"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/file.h"

namespace sonde {
namespace {

constexpr size_t kBufferBytes = 128 * kKiB;

}  // namespace

struct GzipWriter::State {
  isal_zstream stream;
  std::array<uint8_t, ISAL_DEF_LVL2_DEFAULT> workspace;
  std::array<uint8_t, kBufferBytes> compressed;
};

GzipWriter::GzipWriter(Writer& out) : out_(out), state_(std::make_unique<State>()) {
  isal_zstream& stream = state_->stream;
  isal_deflate_init(&stream);
  stream.gzip_flag = IGZIP_GZIP;
  stream.level = 2;  // as fast as level 1, and level 3 gains little
  stream.level_buf = state_->workspace.data();
  stream.level_buf_size = state_->workspace.size();
}

GzipWriter::~GzipWriter() = default;

// ISA-L counts in 32 bits.
void GzipWriter::write(std::string_view data) {
  for (size_t at = 0; at < data.size(); at += kMiB) deflate(as_bytes(data.substr(at, kMiB)));
}

void GzipWriter::finish() {
  state_->stream.end_of_stream = 1;
  deflate(as_bytes(""));
}

void GzipWriter::deflate(Bytes plain) {
  isal_zstream& stream = state_->stream;
  stream.next_in = const_cast<uint8_t*>(plain.data());
  stream.avail_in = plain.size();
  do {
    stream.next_out = state_->compressed.data();
    stream.avail_out = kBufferBytes;
    const int status = isal_deflate(&stream);
    SONDE_ASSERT(status == COMP_OK);
    out_.write(as_text({state_->compressed.data(), stream.next_out}));
  } while (stream.end_of_stream ? stream.internal_state.state != ZSTATE_END : stream.avail_in != 0);
}

struct GzipReader::State {
  inflate_state stream;
  // isal_inflate could read a header itself, but it forgets the flags of one that spans two inputs.
  isal_gzip_header header;
  bool is_past_header;
};

GzipReader::GzipReader(int fd, const std::string& head)
    : fd_(fd),
      state_(std::make_unique<State>()),
      compressed_(head.begin(), head.end()),
      total_compressed_bytes_(head.size()) {
  compressed_.resize(std::max(kBufferBytes, head.size()));
  isal_inflate_init(&state_->stream);
  state_->stream.crc_flag = ISAL_GZIP_NO_HDR_VER;
  state_->stream.next_in = compressed_.data();
  state_->stream.avail_in = head.size();
}

GzipReader::~GzipReader() = default;

size_t GzipReader::read(std::span<uint8_t> buffer) {
  inflate_state& stream = state_->stream;
  size_t done = 0;
  while (done < buffer.size()) {
    if (stream.avail_in == 0) {
      const std::optional<size_t> count = read_fully(fd_, compressed_);
      if (!count) fail("{}", errno_text());
      stream.next_in = compressed_.data();
      stream.avail_in = *count;
      total_compressed_bytes_ += *count;
    }
    const bool has_input = stream.avail_in != 0;
    const size_t size = inflate(buffer.subspan(done, std::min(buffer.size() - done, kMiB)));
    if (size == 0 && !has_input) {
      is_cut_short_ = state_->is_past_header;
      break;
    }
    done += size;
  }
  return done;
}

size_t GzipReader::inflate(std::span<uint8_t> plain) {
  inflate_state& stream = state_->stream;
  if (!state_->is_past_header) {
    const int status = isal_read_gzip_header(&stream, &state_->header);
    if (status == ISAL_END_INPUT) return 0;
    if (status != ISAL_DECOMP_OK) fail("damaged gzip data (incorrect header)");
    state_->is_past_header = true;
  }
  stream.next_out = plain.data();
  stream.avail_out = plain.size();
  if (const int status = isal_inflate(&stream); status < 0) {
    fail("damaged gzip data ({})",
         status == ISAL_INCORRECT_CHECKSUM ? "incorrect checksum" : "invalid block");
  }
  const size_t size = plain.size() - stream.avail_out;
  if (stream.block_state == ISAL_BLOCK_FINISH) {  // another member may follow
    isal_inflate_reset(&stream);
    state_->header = {};
    state_->is_past_header = false;
  }
  return size;
}

}  // namespace sonde
