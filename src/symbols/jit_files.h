#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "base/diagnostics.h"

// The two formats in which runtimes tell profilers about the code that they generate.

namespace sonde {

struct JitFunction {
  struct Line {
    uint32_t offset = 0;  // from the function's start
    uint32_t number = 0;
    std::string_view file;
  };

  Range<RuntimeAddress> range;
  int64_t load_clock_ns = 0;  // 0 if unknown
  std::string_view name;
  // By offset; may be null. Shared, since the code may be moved many times.
  std::shared_ptr<const std::vector<Line>> lines;
};

// Both append to `functions`, oldest first, with views into `file`.
void read_jitdump(Bytes file, std::vector<JitFunction>& functions, Diagnostics& diagnostics);
void read_perf_map(Bytes file, std::vector<JitFunction>& functions, Diagnostics& diagnostics);

}  // namespace sonde
