#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/sampled_event.h"
#include "source/perf/record_layouts.h"
#include "source/tracepoint/tracing_metadata.h"

namespace sonde {

struct SamplingRequest {
  double rate_hz = 1000;
  std::vector<std::string> extra_events;
  std::optional<size_t> stack_bytes;
  bool hurries_for_arguments = false;
  bool wants_scheduler = false;
  bool wants_rss = false;
  bool skips_fault_counts = false;
  bool is_whole_system = false;
  bool is_left_on = false;
  size_t attached_thread_count = 0;

  // How often to look at threads that sleep. A low rate asks a recording that is left on to be
  // cheap.
  int look_interval_ms() const {
    return is_left_on ? static_cast<int>(std::clamp(2000 / rate_hz, 2.0, 20.0)) : 2;
  }
};

// The request, fitted to what this machine and this user allow.
struct SamplingPlan {
  struct Entry {
    SampledEvent event;
    perf_event_attr attributes;
    SampleRole role;
  };

  // The first measures CPU time, and also reports switches. The last reports mappings and tasks,
  // unless open files are short and the first must. Those whose samples are kept come before the
  // others, and all that have stacks have the same sample layout.
  std::vector<Entry> entries;
  bool kernel_sampled = false;
  bool counts_faults = false;
  TracingMetadata tracing;
  size_t wanted_ring_bytes = 0;

  bool has_task_rings() const { return !entries.front().attributes.task; }
  bool has_fault_counter() const;
};

// Throws if an event cannot be recorded. Notes whatever it had to change.
SamplingPlan plan_sampling(const SamplingRequest& request, Diagnostics& diagnostics);

// Shortens the stack copies if the rings turned out too small for them.
void fit_plan_to_rings(SamplingPlan& plan, const SamplingRequest& request, size_t ring_bytes,
                       Diagnostics& diagnostics);

}  // namespace sonde
