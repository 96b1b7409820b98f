#pragma once

#include <vector>

#include "event/event.h"

// The kernel reports only changes. These describe what was there before the recording began.

namespace sonde {

void describe_running_kernel(EventSink& sink);
void describe_running_processes(const std::vector<int32_t>& pids, bool with_arguments,
                                EventSink& sink);

}  // namespace sonde
