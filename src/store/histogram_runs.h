#pragma once

#include <span>
#include <vector>

#include "base/json_reader.h"
#include "base/json_writer.h"

namespace sonde {

// As in DHAT's files, -N says that the next count comes N times. Counts stop at `most`.
void write_histogram(std::span<const int64_t> histogram, JsonWriter& json,
                     int64_t most = INT64_MAX);

// Runs can make a small file very large, so one reader serves a whole file.
class HistogramReader {
 public:
  std::vector<int64_t> read(JsonValue runs);

 private:
  uint64_t counts_left_ = uint64_t{1} << 27;
};

}  // namespace sonde
