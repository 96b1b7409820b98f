#pragma once

#include <cstddef>

// A segment is what the trackers added to a Profile in a stretch of time. Once it is sealed they no
// longer change its rows, so it can be folded or written out while they go on.

namespace sonde {

// The last rows of a thread's spans and of a process's memory stay open: a later event can still
// end them, give them a stack or take them back.
inline constexpr size_t kOpenRowCount = 2;

constexpr size_t sealed_row_count(size_t row_count) {
  return row_count > kOpenRowCount ? row_count - kOpenRowCount : 0;
}

}  // namespace sonde
