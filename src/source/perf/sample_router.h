#pragma once

#include "source/perf/record_layouts.h"
#include "source/tracepoint/own_tids.h"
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

  TracepointDecoder tracepoints_;
  EventSink& sink_;
  OwnTids own_tids_;
};

}  // namespace sonde
