#include "store/histogram_runs.h"

#include <algorithm>

#include "base/error.h"

namespace sonde {

void write_histogram(std::span<const int64_t> histogram, JsonWriter& json, int64_t most) {
  json.array([&] {
    for (size_t at = 0, run = 0; at < histogram.size(); at += run) {
      const int64_t count = std::min(histogram[at], most);
      for (run = 1; at + run < histogram.size() && std::min(histogram[at + run], most) == count;) {
        ++run;
      }
      if (run > 1) json.value(-static_cast<int64_t>(run));
      json.value(count);
    }
  });
}

std::vector<int64_t> HistogramReader::read(JsonValue runs) {
  std::vector<int64_t> histogram;
  std::optional<uint64_t> run;
  for (const int64_t number : runs.integers(0)) {
    if (number < 0 && run) fail("a histogram has a negative count");
    if (number < 0) {
      run = -static_cast<uint64_t>(number);
      continue;
    }
    const uint64_t length = std::exchange(run, std::nullopt).value_or(1);
    if (length > counts_left_) fail("its histograms have more counts than the limit of 2^27");
    counts_left_ -= length;
    histogram.insert(histogram.end(), length, number);
  }
  if (run) fail("a histogram ends in the middle of a run");
  return histogram;
}

}  // namespace sonde
