#pragma once

#include <functional>
#include <string>

#include "base/diagnostics.h"
#include "base/input_file.h"
#include "event/event.h"

namespace sonde {

struct PerfDataOptions {
  std::string arch_name;  // overrides the file's
  // `total_bytes` is 0 if unknown.
  std::function<void(uint64_t done_bytes, uint64_t total_bytes)> on_progress;
  std::string directory;  // where the other files of `perf record --threads` are
};

bool looks_like_perf_data(InputFile& input);

// Streams a recording of perf or simpleperf into `sink`. Of a damaged one it delivers what can be
// read, and notes where it stopped. Throws if nothing can.
void read_perf_data(InputFile& input, const PerfDataOptions& options, EventSink& sink,
                    Diagnostics& diagnostics);

}  // namespace sonde
