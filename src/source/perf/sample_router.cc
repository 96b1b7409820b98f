#include "source/perf/sample_router.h"

#include "base/byte_reader.h"

namespace sonde {

void SampleRouter::route(Event& event, const RecordStamp& stamp) {
  auto* sample = std::get_if<SampleEvent>(&event.body);
  if (!sample) return sink_.on_event(event);

  const RecordLayout& layout = *stamp.layout;
  const SampleRole& role = layout.role;
  sample->is_kept = role.is_kept;
  if (role.is_off_cpu_time) return route_off_cpu_time(event, *sample);
  const bool has_callers = layout.has(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
  if (!has_callers && sample->callers != CallerCoverage::kCut) {
    sample->callers = CallerCoverage::kNotRecorded;
  }
  const bool has_sample = sample->is_kept || has_callers;
  if (layout.attributes.type == PERF_TYPE_TRACEPOINT && !sample->raw.empty()) {
    return route_tracepoint(event, *sample, has_sample);
  }
  if (has_sample) sink_.on_event(event);
  if (role.counts_faults || role.counts_major_faults) {
    const auto count = static_cast<int64_t>(std::min<uint64_t>(sample->period, UINT32_MAX));
    event.body = FaultEvent{role.counts_faults ? count : 0, role.counts_major_faults ? count : 0};
    sink_.on_event(event);
  }
}

void SampleRouter::route_off_cpu_time(Event& event, SampleEvent sample) {
  constexpr uint64_t kLongestSleepNs = uint64_t{1} << 55;
  if (!sample.raw.empty()) {
    ByteReader ids(sample.raw);
    event.pid = ids.i32();
    event.tid = ids.i32();
  }
  event.body = OffCpuEvent{sample, static_cast<int64_t>(std::min(sample.period, kLongestSleepNs))};
  sink_.on_event(event);
}

inline void SampleRouter::route_tracepoint(Event& event, SampleEvent& sample, bool has_sample) {
  const Bytes record = sample.raw;
  const int32_t kernels_tid = tracepoints_.tid_of(record);
  if (event.tid > 0 && kernels_tid > 0) own_tids_.note(kernels_tid, event.tid);
  // The last switch of a task comes after it has given up its ids.
  const int32_t pid = event.tid < 0 ? kUnknownTask : event.pid;
  const int32_t tid = event.tid < 0 ? own_tids_.of(kernels_tid) : event.tid;
  sample.shows_activity = has_sample && event.tid >= 0;
  if (!sample.shows_activity) sink_.on_event({event.time_ns, pid, tid, event.cpu, ActivityEvent{}});
  if (has_sample) sink_.on_event(event);

  event.pid = pid;
  event.tid = tid;
  // perf has records of its own for forks and names.
  if (!tracepoints_.decode(record, event) || std::holds_alternative<ForkEvent>(event.body) ||
      std::holds_alternative<NameEvent>(event.body)) {
    return;
  }
  if (auto* handover = std::get_if<HandoverEvent>(&event.body)) {
    handover->next_tid = own_tids_.of(handover->next_tid);
  }
  if (auto* wake = std::get_if<WakeEvent>(&event.body)) {
    wake->woken_tid = own_tids_.of(wake->woken_tid);
  }
  sink_.on_event(event);
}

}  // namespace sonde
