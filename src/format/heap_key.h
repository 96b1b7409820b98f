#pragma once

#include <span>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "model/profile.h"

namespace sonde {

// The part of the "sonde" key that holds the accounts of the heap.
void write_heap_key(const Profile& profile, JsonWriter& json);
// `profile` has all else already. Throws if the two do not fit together.
void read_heap_key(JsonValue key, Profile& profile);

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
