#pragma once

#include "source/perf/record_layouts.h"
#include "source/tracepoint/tracepoint_decoder.h"

namespace sonde {

// Passes events on, and adds what a sample means besides being one: a page fault, or whatever its
// tracepoint reports.
class SampleRouter {
 public:
  SampleRouter(const TracingMetadata& tracing, EventSink& sink)
      : tracepoints_(tracing), sink_(sink) {}

  // Uses `event` up.
  void route(Event& event, const RecordStamp& stamp);

 private:
  void route_tracepoint(Event& event, SampleEvent& sample, bool has_sample);
  void route_off_cpu_time(Event& event, SampleEvent sample);
  int32_t own_tid(int32_t kernels_tid) const;

  TracepointDecoder tracepoints_;
  EventSink& sink_;
  // A tracepoint's fields have the kernel's own tids, and a sample those of the recorder's pid
  // namespace. This stays empty unless they differ.
  HashMap<int32_t, int32_t> own_tids_;
};

}  // namespace sonde
