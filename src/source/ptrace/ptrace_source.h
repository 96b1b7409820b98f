#pragma once

#include <map>
#include <random>

#include "event/running_source.h"
#include "source/ptrace/job_control.h"
#include "source/ptrace/traced_thread.h"

namespace sonde {

struct PollingRequest {
  double rate_hz = 0;
  std::optional<size_t> stack_bytes;
  bool counts_faults = true;
};

// Samples without perf events: at each tick it stops the threads that are running, for as long as
// it takes to copy their registers and stacks. All calls must come from one thread, which must end
// soon after `finish`: that is what lets the traced threads go, and it does not disturb their
// sleep.
class PtraceSource final : public Sampler {
 public:
  static constexpr double kDefaultRateHz = 250;

  // Throws if this machine cannot.
  PtraceSource(const PollingRequest& request, EventSink& sink, Diagnostics& diagnostics);
  ~PtraceSource() override { prepare_to_leave(); }

  void follow_from_exec(int32_t pid) override;
  void prepare_to_attach(const std::vector<int32_t>& /*pids*/) override {}
  void start_attached(const std::vector<int32_t>& pids) override;
  void wait_and_deliver(int wake_fd, int timeout_ms) override;
  void finish() override;

 private:
  // Returns whether there may be more. The end of the program that we started is left for its owner
  // to collect.
  bool take_stops();
  void on_stop(const TraceeStop& stop);
  TracedThread& add_thread(int32_t tid, int32_t parent_tid);
  void on_exec(const TraceeStop& stop);
  void end_thread(int32_t tid, bool has_exited);
  void look_at_threads();
  void guard_parent_of(int32_t tid);
  void prepare_to_leave();

  EventSink& sink_;
  Diagnostics& diagnostics_;
  Observations observations_;
  BlockedThreadWatcher sleepers_{Arch::kX86_64, observations_, diagnostics_};
  TracingContext context_;
  std::optional<JobControl> job_control_;
  std::map<int32_t, TracedThread> threads_;
  int32_t program_pid_ = 0;
  bool is_leaving_ = false;
  const size_t cpu_count_;
  int64_t next_tick_ns_ = 0;
  std::minstd_rand jitter_;
};

}  // namespace sonde
