#pragma once

#include <functional>

#include "event/heap_events.h"
#include "os/shared_segment.h"

namespace sonde {

// Adds up what all threads counted for each tally that has blocks.
void read_tallies(const SharedSegment& segment,
                  const std::function<void(const TallyEvent&)>& on_tally);

}  // namespace sonde
