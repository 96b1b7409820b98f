#pragma once

#include "base/diagnostics.h"
#include "source/perf/data_metadata.h"

namespace sonde {

struct DataSection {
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct DataRecords : DataSection {
  bool is_of_directory = false;  // so that most are in other files
};

// Reads the events and features of a perf.data that was written to a file, and returns where its
// records are. Their size is 0 if the writer never finished. Throws if the header is unusable.
DataRecords read_data_header(int fd, DataMetadata& metadata, Diagnostics& diagnostics);

}  // namespace sonde
