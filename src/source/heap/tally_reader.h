#pragma once

#include <functional>

#include "event/heap_events.h"
#include "os/shared_segment.h"

namespace sonde {

// Adds up what all threads counted for each tally that has blocks, and lacks no counts. False if
// there is no address space for that.
bool read_tallies(SharedSegment& segment, uint64_t segment_bytes,
                  const std::function<void(const TallyEvent&)>& on_tally);

}  // namespace sonde
