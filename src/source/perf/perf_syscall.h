#pragma once

#include "base/file.h"
#include "source/perf/event_names.h"

namespace sonde {

inline constexpr int kAnyCpu = -1;

// A disabled event that needs no privilege, on the clock that all of our events share.
perf_event_attr base_attributes(EventCode code);

// The same, for samples that can be unwound. It has no period or size of stack yet.
perf_event_attr stack_attributes(EventCode code, bool kernel_sampled);

// Sets errno on failure. A `tid` of 0 is ourselves, and -1 every task.
UniqueFd open_perf_event(const perf_event_attr& attributes, int32_t tid, int cpu);

}  // namespace sonde
