#pragma once

#include <map>
#include <random>

#include "base/parallel.h"
#include "event/running_source.h"
#include "runtimes/runtime_tracker.h"
#include "source/poll/agent_link.h"
#include "source/poll/polled_process.h"

namespace sonde {

struct PollingRequest {
  double rate_hz = 0;
  std::optional<size_t> stack_bytes;
  bool counts_faults = true;
};

// How long to wait from the start of one look to the next. `cost_ns` is the CPU time that one
// takes.
//
// With very many threads, the looks must leave time for them to run. And if the program keeps every
// CPU busy, our time is taken from it, so we keep to half a percent of them all.
int64_t pause_between_looks_ns(int64_t usual_ns, int64_t cost_ns, size_t running_thread_count,
                               size_t cpu_count);

// Samples without perf events, and without tracing or stopping the program. Each thread has a timer
// on its own CPU clock, at which an agent in the process copies its stack. All else is read from
// /proc. All calls must come from one thread.
class PollSource final : public Sampler {
 public:
  static constexpr double kDefaultRateHz = 250;

  // Throws if this machine cannot.
  PollSource(const PollingRequest& request, RuntimeTracker& sink, Diagnostics& diagnostics);

  void add_settings(const std::string& path, std::vector<std::string>& settings) override {
    link_.add_settings(path, settings);
  }
  void follow_from_exec(int32_t pid) override;
  void prepare_to_attach(const std::vector<int32_t>& pids) override;
  void start_attached(const std::vector<int32_t>& pids) override;
  void wait_and_deliver(int wake_fd, int timeout_ms) override;
  void finish() override;

 private:
  void look(int64_t due_by_ns);
  int64_t next_pause_ns();
  PolledProcess& add_process(int32_t pid, int32_t parent_pid, int64_t start_ns);
  void add_found_process(int32_t pid);

  void on_record(AgentRecord& record);
  // For a record from another pid namespace. False if its thread has yet to be found.
  bool translate_ids(RecordHeader& header);
  void on_image(const RecordHeader& header, AgentRecord& record);
  void on_sample(PolledProcess& process, PolledThread& thread, AgentRecord& record);

  bool covers_kernel_time(PolledProcess& process);
  void judge_code(PolledProcess& process);
  void keep_injecting();
  void give_up_on(PolledProcess& process, std::string_view obstacle);
  void add_notes();

  EventSink& sink_;
  Diagnostics& diagnostics_;
  const int64_t look_interval_ns_;
  Observations observations_;
  BlockedThreadWatcher sleepers_;
  PollingContext context_;
  AgentLink link_;
  std::map<int32_t, PolledProcess> processes_;  // until they have been waited for
  int32_t launched_pid_ = 0;                    // until in `processes_`
  std::vector<int32_t> children_in_exec_;       // which have no arguments yet
  bool is_attached_ = false;
  int64_t launch_ns_ = 0;
  int64_t last_look_ns_ = 0;
  int64_t next_look_ns_ = 0;
  const size_t cpu_count_ = usable_cpu_count();
  int64_t own_cpu_ns_ = 0;
  int64_t look_cost_ns_ = 100 * kNsPerUs;
  int64_t longest_pause_ns_ = 0;
  int32_t last_injected_pid_ = 0;
  std::string parent_without_hooks_;
  std::minstd_rand jitter_;
};

}  // namespace sonde
