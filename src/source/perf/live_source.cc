#include "source/perf/live_source.h"

#include <thread>

#include "base/clock.h"
#include "base/text.h"
#include "os/machine.h"
#include "os/procfs.h"
#include "source/perf/running_tasks.h"

namespace sonde {
namespace {

constexpr int kLongestWaitMs = 20;
// A program's arguments can be read only while it lives.
constexpr int kLongestWaitForArgumentsMs = 1;
constexpr size_t kLongestTaskNameBytes = 15;
// A CPU takes a record's time before it copies the stack and publishes the record.
constexpr int64_t kLongestWriteNs = 500 * kNsPerUs;

const SamplingPlan& fitted(SamplingPlan& plan, const SamplingRequest& request, const RingSet& rings,
                           Diagnostics& diagnostics) {
  fit_plan_to_rings(plan, request, rings.ring_bytes(), diagnostics);
  return plan;
}

SourceInfo describe_live_source(const SamplingPlan& plan) {
  const MachineIdentity machine = this_machine();
  SourceInfo info{.where = RecordedWhere::kLive,
                  .arch_name = machine.arch_name,
                  .system = "Linux " + machine.kernel_release,
                  .has_switches = true,
                  .has_cpus = true,
                  .kernel_sampled = plan.kernel_sampled,
                  .unix_minus_clock_ns = clock_now_ns(CLOCK_REALTIME) - monotonic_now_ns()};
  for (const SamplingPlan::Entry& entry : plan.entries) info.events.push_back(entry.event);
  return info;
}

}  // namespace

LiveSource::LiveSource(const SamplingRequest& request, EventSink& sink, Diagnostics& diagnostics)
    : sink_(sink),
      diagnostics_(diagnostics),
      wants_arguments_(request.wants_arguments),
      plan_(plan_sampling(request, diagnostics)),
      rings_(plan_.wanted_ring_bytes),
      events_(fitted(plan_, request, rings_, diagnostics), rings_),
      reader_(rings_, plan_.entries[0].attributes,
              wants_arguments_ ? kLongestWaitForArgumentsMs : kLongestWaitMs),
      merger_(events_.layouts(), arch_from_name(this_machine().arch_name), rings_.members().size(),
              diagnostics,
              [this](Event& event, const RecordStamp& stamp) { forward(event, stamp); }) {
  sink_.begin(describe_live_source(plan_));
  if (plan_.kernel_sampled) describe_running_kernel(sink_);
}

void LiveSource::follow_from_exec(int32_t pid) {
  lost_total_ += events_.close();
  events_.follow_from_exec(pid);
}

void LiveSource::prepare_to_attach(const std::vector<int32_t>& pids) {
  if (pids.empty()) return events_.follow_everything();
  duplicates_.emplace();
  events_.attach(pids, diagnostics_);
}

// /proc is read after the events are on, so that no change falls between the two.
void LiveSource::start_attached(const std::vector<int32_t>& pids) {
  events_.enable();
  describe_running_processes(pids.empty() ? list_processes() : list_process_trees(pids),
                             wants_arguments_, sink_);
}

void LiveSource::deliver() {
  for (std::shared_ptr<const Batch>& batch : reader_.take_batches())
    take_in(std::exchange(batch, {}));
}

void LiveSource::finish() {
  events_.disable();
  reader_.stop();
  deliver();
  merger_.finish(lost_total_ + events_.close());
}

void LiveSource::take_in(const std::shared_ptr<const Batch>& batch) {
  merger_.start_buffer(batch);
  size_t offset = 0;
  const auto push_until = [&](size_t end_offset) {
    while (offset < end_offset) {
      const Bytes rest = batch->memory.bytes().subspan(offset);
      const Bytes record = rest.first(header_of(rest.data()).size);
      if (wants_arguments_) read_arguments_if_exec(record);
      merger_.push(record);
      offset += record.size();
    }
  };
  for (const Batch::FinishedRead& read : batch->reads) {
    push_until(read.end_offset);
    merger_.finish_read(read.ring);
  }
  push_until(batch->used_bytes);
  merger_.release(batch->read_start_ns - kLongestWriteNs);

  diagnostics_.count(Damage::kShortenedStacks, batch->shortened_stacks);
  if (batch->dropped_samples != 0) {
    sink_.on_event({.time_ns = latest_event_ns_,
                    .body = LossEvent{.records = batch->dropped_samples, .by_kernel = false}});
  }
}

// This cannot wait for the sorter: most programs of a build would be gone by then.
void LiveSource::read_arguments_if_exec(Bytes record) {
  const perf_event_header header = header_of(record.data());
  if (header.type != PERF_RECORD_COMM || !(header.misc & PERF_RECORD_MISC_COMM_EXEC)) return;
  const RecordStamp stamp = events_.layouts().read_stamp(record);
  std::vector<std::string> arguments = read_arguments(stamp.pid);
  // The kernel reports the exec before it has set up the new program's arguments.
  for (int tries = 0; arguments.empty() && tries < 20 && process_is_running(stamp.pid); ++tries) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    arguments = read_arguments(stamp.pid);
  }
  // After another exec, these would be the next program's. But a program may also rename itself.
  const std::string_view name = text_before_nul(stamp.body.subspan(2 * sizeof(int32_t)));
  if (!arguments.empty() && (base_name(arguments[0]).substr(0, kLongestTaskNameBytes) == name ||
                             read_task_name(stamp.pid) == name)) {
    arguments_by_exec_time_[stamp.time_ns] = std::move(arguments);
  }
}

void LiveSource::forward(Event& event, const RecordStamp& stamp) {
  if (duplicates_ && duplicates_->is_duplicate(event, stamp)) return;
  latest_event_ns_ = event.time_ns;
  std::vector<std::string> arguments;
  if (auto* name = std::get_if<NameEvent>(&event.body)) {
    if (auto entry = arguments_by_exec_time_.extract(stamp.time_ns)) arguments = entry.mapped();
    name->arguments = arguments;
  }
  sink_.on_event(event);
}

}  // namespace sonde
