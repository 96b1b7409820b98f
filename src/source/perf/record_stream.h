#pragma once

#include "base/decompress.h"
#include "source/perf/record_splitter.h"

namespace sonde {

// The records of one file of perf, with those that `perf record -z` compressed in their places.
class RecordStream {
 public:
  explicit RecordStream(RecordSplitter records) : stored_(std::move(records)) {}
  RecordStream(const RecordStream&) = delete;

  // Nothing at the end. Throws if the file is damaged.
  std::optional<Bytes> next();
  // Where the latest record is from.
  RecordSplitter& origin() { return is_unpacking_ ? unpacked_ : stored_; }
  uint64_t consumed_bytes() const { return stored_.consumed_bytes(); }
  bool has_partial_record() const {
    return stored_.has_partial_record() || unpacked_.has_partial_record();
  }

 private:
  size_t read_unpacked(std::span<uint8_t> buffer);

  RecordSplitter stored_;
  ZstdStream zstd_;
  uint64_t compressed_bytes_ = 0;
  RecordSplitter unpacked_{[this](std::span<uint8_t> buffer) { return read_unpacked(buffer); }};
  bool is_unpacking_ = false;
};

}  // namespace sonde
