#pragma once

#include <optional>

#include "ingest/address_space.h"

// To spare the TLB, a large program may copy its code to anonymous huge pages, and put those at the
// same address. The kernel then no longer says which file the code is from.

namespace sonde {

// A file, and what is added to its addresses in one process.
struct PlacedFile {
  MappedFile* file = nullptr;
  uint64_t bias = 0;
};

struct MovedCode {
  Range<RuntimeAddress> range;
  MappedFile* file = nullptr;
  FileOffset file_offset;
};

bool is_whole_huge_pages(Range<RuntimeAddress> range);

// The code that the anonymous memory in `range` holds of `origin`, if it does. `live_pid` is the
// process whose memory may be compared with the file.
std::optional<MovedCode> find_moved_code(Range<RuntimeAddress> range, const PlacedFile& origin,
                                         std::optional<int32_t> live_pid);

}  // namespace sonde
