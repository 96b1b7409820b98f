#pragma once

#include <deque>
#include <optional>

#include "event/running_source.h"
#include "os/machine.h"
#include "runtimes/runtime_tracker.h"
#include "source/perf/duplicate_filter.h"
#include "source/perf/event_set.h"
#include "source/perf/exit_counts.h"
#include "source/perf/record_merger.h"
#include "source/perf/ring_reader.h"
#include "source/perf/sample_router.h"
#include "source/proc/blocked_thread_watcher.h"
#include "source/proc/live_stack_reader.h"
#include "source/proc/process_poller.h"
#include "source/proc/running_processes.h"

namespace sonde {

// Records with perf events. The sink is called only from the thread that calls this.
class PerfSource final : public Sampler {
 public:
  // Throws if this machine cannot record what is asked.
  PerfSource(const SamplingRequest& request, EventSink& sink, Diagnostics& diagnostics,
             RuntimeTracker& runtimes);

  void follow_from_exec(int32_t pid) override;
  void prepare_to_attach(const std::vector<int32_t>& pids) override;
  void start_attached(const std::vector<int32_t>& pids) override;

  void wait_and_deliver(int wake_fd, int timeout_ms) override;
  void finish() override;

 private:
  void deliver();
  void preview(const Batch& batch);
  void take_in(const std::shared_ptr<const Batch>& batch);
  void recover_mappings(const Event& event);
  bool may_have_lost_switches(const Event& loss);
  void forward(Event& event, const RecordStamp& stamp);

  EventSink& sink_;
  const RuntimeTracker& runtimes_;
  Diagnostics& diagnostics_;
  const bool has_exact_memory_;
  const bool has_scheduler_samples_;
  SamplingPlan plan_;
  const bool has_fault_counter_;
  RingSet rings_;
  EventSet events_;
  RingReader reader_;
  RecordMerger merger_;
  SampleRouter router_;
  Observations observations_;
  BlockedThreadWatcher blocked_threads_;
  std::shared_ptr<LiveStackReader> live_stacks_ = std::make_shared<LiveStackReader>();
  MemoryPoller memory_{observations_};
  int64_t last_batch_ns_ = 0;
  FaultPoller faults_{sink_};
  ExitCounts exit_counts_{online_cpus().size()};
  ExecArguments exec_arguments_;
  std::optional<DuplicateFilter> duplicates_;
  std::deque<int64_t> task_gap_ends_ns_;            // that the sorted stream has yet to reach
  std::optional<HashSet<int32_t>> recovered_pids_;  // since the last such gap
  HashMap<int32_t, int64_t> brimful_until_ns_;      // by CPU, until its loss has been reported
  uint64_t lost_total_ = 0;
  int64_t latest_event_ns_ = 0;
};

}  // namespace sonde
