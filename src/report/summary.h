#pragma once

#include "model/profile.h"
#include "report/text_page.h"

namespace sonde {

// What a summary found most worth a closer look.
enum class Finding : uint8_t {
  kNothing,
  kCpu,
  kWaiting,
  kLocks,
  kProcesses,
  kSchedule,
  kHeap,
  kSlowSpans
};

// One screenful that says where the time went.
Finding add_summary(const Profile& profile, TextPage& page);

// For `sonde top`: the same sections in the same order each time.
void add_live_view(const Profile& profile, size_t most_functions, TextPage& page);

}  // namespace sonde
