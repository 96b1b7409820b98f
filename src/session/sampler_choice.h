#pragma once

#include <memory>

#include "event/event.h"
#include "event/running_source.h"
#include "session/options.h"

namespace sonde {

// Perf events if they are allowed, and else polling, with a note on what that misses. Throws if the
// options need more than the sampler has.
std::unique_ptr<Sampler> open_sampler(const RecordOptions& options,
                                      const std::vector<int32_t>& pids, EventSink& sink,
                                      Diagnostics& diagnostics);

}  // namespace sonde
