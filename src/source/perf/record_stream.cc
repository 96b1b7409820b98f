#include "source/perf/record_stream.h"

#include "base/byte_reader.h"
#include "base/error.h"
#include "source/perf/record_layouts.h"

namespace sonde {
namespace {

constexpr uint32_t kCompressedRecord = 81;
constexpr uint32_t kAlignedCompressedRecord = 83;
// Copied stacks that hardly change shrink a thousandfold, and a run of one byte 30 times more.
constexpr uint64_t kHighestZstdRatio = 4096;
constexpr uint64_t kUnpackedBytesAtAnyRatio = 64 * kMiB;

}  // namespace

// All compressed records are one stream, and a record inside it may span two of them.
std::optional<Bytes> RecordStream::next() {
  for (;;) {
    const std::optional<Bytes> record = origin().next();
    if (!record && std::exchange(is_unpacking_, false)) continue;
    const uint32_t type = record ? header_of(record->data()).type : 0;
    if (type != kCompressedRecord && type != kAlignedCompressedRecord) return record;
    if (std::exchange(is_unpacking_, true)) fail("a compressed record holds another");
    ByteReader reader(record->subspan(sizeof(perf_event_header)));
    const Bytes compressed =
        type == kCompressedRecord ? reader.take_rest() : reader.take(reader.u64());
    compressed_bytes_ += compressed.size();
    zstd_.feed(compressed);
  }
}

size_t RecordStream::read_unpacked(std::span<uint8_t> buffer) {
  if (unpacked_.consumed_bytes() >
      kUnpackedBytesAtAnyRatio + kHighestZstdRatio * compressed_bytes_) {
    fail("its records expand past the limit for zstd, {} to 1", kHighestZstdRatio);
  }
  return zstd_.read(buffer);
}

}  // namespace sonde
