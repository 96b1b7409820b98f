#include "source/perf/perf_source.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/special_paths.h"
#include "object/running_kernel.h"
#include "os/machine.h"
#include "os/procfs.h"
#include "source/proc/running_processes.h"

namespace sonde {
namespace {

constexpr int kLongestWaitMs = 40;
// A program's arguments can be read only while it lives.
constexpr int kLongestWaitForArgumentsMs = 1;
// A CPU takes a record's time before it copies the stack and publishes the record.
constexpr int64_t kLongestWriteNs = 500 * kNsPerUs;

const SamplingPlan& fitted(SamplingPlan& plan, const SamplingRequest& request, const RingSet& rings,
                           Diagnostics& diagnostics) {
  fit_plan_to_rings(plan, request, rings.ring_bytes(), diagnostics);
  return plan;
}

void describe_running_kernel(EventSink& sink) {
  // The kernel's code is never below this. It stands in when kptr_restrict hides the real place.
  constexpr uint64_t kUsualTextAddress =
      kHostArch == Arch::kAarch64 ? 0xffff000000000000 : 0xffffffff81000000;
  const uint64_t text_address = running_kernel_text_address().value_or(kUsualTextAddress);
  const std::string build_id = running_kernel_build_id();
  sink.on_event({.body = MappingEvent{.range = {{text_address}, {UINT64_MAX}},
                                      .file_offset = {text_address},
                                      .path = kKernelPath,
                                      .in_kernel = true,
                                      .build_id = build_id}});
}

SourceInfo describe_live_source(const SamplingPlan& plan, const SamplingRequest& request) {
  SourceInfo info{.sampler = "perf",
                  .has_switches = true,
                  .has_handovers = request.wants_scheduler,
                  .has_cpus = true,
                  .sees_all_cpus = request.is_whole_system,
                  .has_wakeups = request.wants_scheduler,
                  .counts_faults = plan.counts_faults,
                  .counts_major_faults = plan.counts_faults,
                  .kernel_sampled = plan.kernel_sampled};
  for (const SamplingPlan::Entry& entry : plan.entries) {
    if (entry.role.is_kept) info.events.push_back(entry.event);
  }
  return recorded_here(std::move(info));
}

}  // namespace

PerfSource::PerfSource(const SamplingRequest& request, EventSink& sink, Diagnostics& diagnostics,
                       RuntimeTracker& runtimes)
    : sink_(sink),
      runtimes_(runtimes),
      diagnostics_(diagnostics),
      has_exact_memory_(request.wants_rss),
      has_scheduler_samples_(request.wants_scheduler),
      plan_(plan_sampling(request, diagnostics)),
      has_fault_counter_(plan_.has_fault_counter()),
      rings_(plan_.wanted_ring_bytes, plan_.has_task_rings(), has_fault_counter_),
      events_(fitted(plan_, request, rings_, diagnostics), rings_),
      reader_(rings_, plan_.entries[0].attributes,
              request.hurries_for_arguments ? kLongestWaitForArgumentsMs : kLongestWaitMs,
              request.look_interval_ms()),
      merger_(events_.layouts(), this_machine().arch(), rings_.members().size(), diagnostics,
              [this](Event& event, const RecordStamp& stamp) { forward(event, stamp); }),
      router_(plan_.tracing, sink),
      blocked_threads_(
          this_machine().arch(), observations_, diagnostics,
          {.read_runtime_frames = std::bind_front(&RuntimeTracker::read_frames, &runtimes)}) {
  runtimes.add_watcher([this](int32_t pid, const python::Interpreter& interpreter) {
    if (!interpreter.is_readable()) return;
    blocked_threads_.look_again_at(pid);
    blocked_threads_.look();
  });
  memory_.set_interval(request.look_interval_ms() * 4 * kNsPerMs);
  SourceInfo info = describe_live_source(plan_, request);
  info.live_stacks = live_stacks_;
  sink_.begin(info);
  if (plan_.kernel_sampled) describe_running_kernel(sink_);
}

void PerfSource::follow_from_exec(int32_t pid) {
  lost_total_ += events_.close();
  events_.follow_from_exec(pid);
}

void PerfSource::prepare_to_attach(const std::vector<int32_t>& pids) {
  if (pids.empty()) return events_.follow_everything();
  duplicates_.emplace();
  events_.attach(pids, diagnostics_);
}

// /proc is read after the events are on, so that no change falls between the two.
void PerfSource::start_attached(const std::vector<int32_t>& pids) {
  events_.enable();
  const std::vector<int32_t> running = pids.empty() ? list_processes() : list_process_trees(pids);
  describe_running_processes(running, sink_);
  for (const int32_t pid : running) {
    if (pid == getpid()) continue;
    memory_.on_activity(pid);
    for (const int32_t tid : list_threads(pid)) blocked_threads_.on_switch(pid, tid, 0, true);
  }
  memory_.look();
}

void PerfSource::wait_and_deliver(int wake_fd, int timeout_ms) {
  std::array<pollfd, 2> watched{{{reader_.ready_fd(), POLLIN}, {wake_fd, POLLIN}}};
  poll(watched.data(), watched.size(), timeout_ms);
  deliver();
  reader_.hurry(live_stacks_->is_in_use() || runtimes_.is_meeting_new_code());
}

void PerfSource::deliver() {
  std::vector<std::shared_ptr<const Batch>> batches = reader_.take_batches();
  for (const std::shared_ptr<const Batch>& batch : batches) preview(*batch);
  blocked_threads_.look();
  memory_.look();
  for (std::shared_ptr<const Batch>& batch : batches) take_in(std::exchange(batch, {}));
  faults_.look();
  // Observations go with the records, and a program that hangs makes none.
  constexpr int64_t kQuietNs = 100 * kNsPerMs;
  const int64_t now_ns = monotonic_now_ns();
  if (!batches.empty()) last_batch_ns_ = now_ns;
  if (now_ns - last_batch_ns_ < kQuietNs) return;
  merger_.release(now_ns - kQuietNs);
  observations_.deliver_until(now_ns - kQuietNs, sink_);
}

void PerfSource::finish() {
  const int64_t end_ns = monotonic_now_ns();
  events_.disable();
  reader_.stop();
  deliver();
  merger_.finish(lost_total_ + events_.close() + events_.lost_by_counters(),
                 reader_.a_ring_ended_full());
  observations_.deliver_until(end_ns, sink_);
  faults_.look_now();
  for (const MultiplexEvent& turns : events_.multiplexed_events()) sink_.on_event({.body = turns});
}

// What is read from /proc cannot wait for the sorter: most waits, and most programs of a build,
// would be over by then.
void PerfSource::preview(const Batch& batch) {
  const int32_t own_pid = getpid();
  for (Bytes rest = batch.memory.bytes().first(batch.used_bytes); !rest.empty();) {
    const perf_event_header header = header_of(rest.data());
    const RecordStamp stamp = events_.layouts().read_stamp(rest.first(header.size));
    rest = rest.subspan(header.size);
    if (stamp.tid <= 0 || stamp.pid == own_pid) continue;
    if (!has_exact_memory_) memory_.on_activity(stamp.pid);
    if (is_switch(header)) {
      blocked_threads_.on_switch(stamp.pid, stamp.tid, stamp.time_ns, is_switch_to_sleep(header));
    } else if (header.type == PERF_RECORD_EXIT) {
      blocked_threads_.on_exit(stamp.tid);
    } else if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
      const std::string_view name = text_before_nul(stamp.body.subspan(2 * sizeof(int32_t)));
      exec_arguments_.read(stamp.pid, stamp.time_ns, name);
    }
  }
}

void PerfSource::take_in(const std::shared_ptr<const Batch>& batch) {
  if (batch->task_ring_was_full) task_gap_ends_ns_.push_back(batch->read_start_ns);
  for (const int cpu : batch->brimful_cpus) brimful_until_ns_[cpu] = monotonic_now_ns();
  merger_.start_buffer(batch);
  size_t offset = 0;
  const auto push_until = [&](size_t end_offset) {
    while (offset < end_offset) {
      const Bytes rest = batch->memory.bytes().subspan(offset);
      const Bytes record = rest.first(header_of(rest.data()).size);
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

// The kernel does not say whose records a full ring lost, so every process that runs on is suspect.
void PerfSource::recover_mappings(const Event& event) {
  while (!task_gap_ends_ns_.empty() && task_gap_ends_ns_.front() <= event.time_ns) {
    task_gap_ends_ns_.pop_front();
    recovered_pids_.emplace();
    diagnostics_.note(
        "The kernel's buffer for mappings and task events filled up. Processes that ran on were "
        "read again from /proc; those that had ended may be missing or unnamed.");
  }
  if (recovered_pids_ && event.pid > 0 && std::holds_alternative<SampleEvent>(event.body) &&
      recovered_pids_->insert(event.pid).second) {
    describe_running_processes({event.pid}, sink_);
  }
}

// A ring that has no room for a sample mostly has some for many switches. The kernel reports a loss
// with its next record that fits, which may come long after the ring was drained.
bool PerfSource::may_have_lost_switches(const Event& loss) {
  const auto brimful = brimful_until_ns_.find(loss.cpu);
  if (brimful == brimful_until_ns_.end()) return has_scheduler_samples_;
  if (loss.time_ns > brimful->second) brimful_until_ns_.erase(brimful);
  return true;
}

void PerfSource::forward(Event& event, const RecordStamp& stamp) {
  if (duplicates_ && duplicates_->is_duplicate(event, stamp)) return;
  latest_event_ns_ = event.time_ns;
  observations_.deliver_until(event.time_ns, sink_);
  recover_mappings(event);
  if (auto* loss = std::get_if<LossEvent>(&event.body)) {
    loss->may_hold_switches = may_have_lost_switches(event);
  }
  if (has_fault_counter_ && event.pid > 0) faults_.on_activity(event.pid);
  if (has_fault_counter_ && !exit_counts_.completes(event)) return;
  std::vector<std::string> arguments;
  if (auto* name = std::get_if<NameEvent>(&event.body)) {
    arguments = exec_arguments_.take(stamp.time_ns);
    name->arguments = arguments;
  }
  router_.route(event, stamp);
}

}  // namespace sonde
