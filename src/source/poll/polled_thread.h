#pragma once

#include "agent/sampler/sample_channel.h"
#include "os/procfs.h"
#include "source/poll/cpu_ledger.h"
#include "source/poll/sample_inbox.h"
#include "source/poll/thread_clock.h"
#include "source/proc/blocked_thread_watcher.h"

namespace sonde {

// A thread that has slept for long is looked at less often.
inline constexpr int64_t kLongestSleeperPauseNs = 16 * kNsPerMs;

// What all the threads of a recording share.
struct PollingContext {
  EventSink& sink;
  BlockedThreadWatcher& sleepers;
  int64_t tick_ns;
  int64_t interval_ns;  // of CPU time, between samples
  bool counts_faults;
  int64_t cpu_ns = 0;
  int64_t kernel_ns = 0;  // these two are the stackless parts of `cpu_ns`
  int64_t unseen_ns = 0;
};

// One thread under the polling sampler. Its samples come from the agent, and all else from looks at
// /proc, which neither stop nor wake it.
class PolledThread {
 public:
  // `start` has the thread, and the time at which it began if it is new, or else the present.
  PolledThread(const Event& start, bool is_new, PollingContext& context);

  // What a look found of a thread that has run since the last.
  struct Sighting {
    int64_t time_ns;
    std::optional<SchedulerSums> sums;
    ThreadStat stat;
    TaskStatus status;
  };
  // Nothing if it is not due, has not run, or has ended. Otherwise `settle` is to follow, unless
  // the sighting turns out to be of another program.
  std::optional<Sighting> look(int64_t now_ns);
  void settle(const Sighting& seen);
  bool has_ended() const { return ended_by_ns_.has_value(); }
  int32_t innermost_tid() const { return innermost_tid_; }

  void on_timer_start(const RecordHeader& header, bool covers_kernel_time);
  void on_exec(std::string_view name);
  void on_sample(const RecordHeader& header, const AgentSample& sample);
  void on_usage(const RecordHeader& header, const UsageRecord& usage);
  // Sends the thread's remaining time and faults. Returns its end time, or else the present.
  int64_t close();

  // Whether it uses CPU time and sends no samples.
  bool needs_timer() const;
  int64_t timer_start_ns() const { return timer_start_ns_; }
  bool is_running() const { return !clock_.is_asleep(); }
  // The next try waits until it has run for longer. Returns the CPU time of its program so far.
  int64_t put_off_timer();

 private:
  template <class Body>
  void send(int64_t time_ns, const Body& body) {
    context_.sink.on_event({time_ns, pid_, tid_, kUnknownCpu, body});
  }
  // A sample's weight has 32 bits.
  void send_cpu_time(int64_t time_ns, int64_t cpu_ns, SampleEvent sample);
  void send_stackless(int64_t time_ns, int64_t cpu_ns, bool is_end);
  void take_name(int64_t time_ns, std::string_view name);
  void forget_timer();
  SchedulerSums sums_or_guess(const Sighting& seen) const;

  int32_t pid_;
  int32_t tid_;
  int32_t innermost_tid_ = 0;
  PollingContext& context_;
  SchedulerSumsFile sums_file_;
  const ThreadStat first_stat_;
  ThreadStat stat_;
  ThreadClock clock_;
  CpuLedger ledger_;
  std::string name_;
  int64_t next_look_ns_ = 0;
  int64_t sleep_count_ = 0;
  int64_t cpu_ns_;  // the latest that any source has told of
  int64_t latest_sample_ns_ = 0;
  std::optional<int64_t> ended_by_ns_;
  std::optional<std::pair<RecordHeader, UsageRecord>> usage_;

  bool has_timer_ = false;
  int64_t timer_start_ns_ = 0;
  int timer_count_ = 0;
  int64_t cpu_ns_at_exec_;
  int64_t timer_delay_ns_;
  int64_t next_timer_cpu_ns_;
  int64_t user_ns_at_sample_;
};

}  // namespace sonde
