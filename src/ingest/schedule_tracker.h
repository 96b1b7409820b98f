#pragma once

#include <array>
#include <map>
#include <vector>

#include "event/event.h"
#include "ingest/task_tracker.h"

namespace sonde {

// Gives each thread a run of states that neither overlap nor leave a hole, from whichever of these
// a recording has:
//  - switch records of the recorded threads, which say only whether a thread was preempted;
//  - switches of whole CPUs, as records or as sched_switch;
//  - sched_switch for the recorded threads alone, which never shows a thread coming back.
// Time in which events were lost is unknown, and charged to nobody.
class ScheduleTracker {
 public:
  ScheduleTracker(Profile& profile, TaskTracker& tasks, const SourceInfo& source);

  void on_activity(const Event& event);
  // The thread has been running for `ran_ns` at least.
  void on_sample(const Event& event, ThreadState& thread, int64_t ran_ns);
  void on_switch(const Event& event, const SwitchEvent& change);
  // A sample of sched_switch, whose record may or may not be readable.
  void on_stack_at_switch(const Event& event, ThreadState& thread, StackId stack);
  void on_handover(const Event& event, const HandoverEvent& handover);
  void on_wake(const Event& event, const WakeEvent& wake);
  void on_new_thread(const Event& event, ThreadState& thread);
  void on_exit(const Event& event, ThreadState& thread);
  void on_loss(const Event& event, const LossEvent& loss);
  // The sleep that a look at the thread belongs to. Null if it came too late for any. Its stack is
  // empty if it is to get that of this look, which is the first, or the first with runtime frames.
  StateSpan* sleep_seen_by(const Event& event, const BlockedEvent& blocked, ThreadState& thread);
  void finish();

 private:
  struct CpuState {
    CpuRecord record;
    bool is_known = false;
    ThreadState* current = nullptr;  // null for the idle task
    ThreadState* previous = nullptr;
    int64_t since_ns = 0;  // when `current` came, or when it stopped being known
    int64_t last_event_ns = 0;
    bool has_had_events = false;
    bool is_in_gap = false;
  };

  std::vector<StateSpan>& spans_of(const ThreadState& thread) {
    return profile_.threads[thread.id].spans;
  }
  RunState state_of(const ThreadState& thread) const;
  CpuState& cpu_state(int32_t cpu);
  ThreadState* thread_with_tid(int32_t tid, int64_t time_ns, std::string_view name);

  void set_state(ThreadState& thread, RunState state, int64_t time_ns, int32_t cpu = kUnknownCpu);
  void cut_wait_at_gap(ThreadState& thread, int64_t time_ns);
  void leave_cpu(ThreadState& thread, RunState state, const Event& event);
  void add_sleep_at_start(ThreadState& thread);
  void take_back_first_wakeup(ThreadState& thread);
  void observe(CpuState& cpu, ThreadState* thread, int64_t time_ns);
  void occupy(CpuState& cpu, ThreadState* thread, int64_t time_ns);
  void hand_over(const Event& event, RunState state, ThreadState* next);
  void lose_track(CpuState& cpu);
  void mark_event(CpuState& cpu, int64_t time_ns);

  Profile& profile_;
  TaskTracker& tasks_;
  const bool has_switch_records_;
  const bool has_handovers_;
  const bool follows_cpus_;
  const bool is_trace_;
  std::map<int32_t, CpuState> cpus_;
  std::array<CpuState*, 256> recent_cpus_{};
  size_t open_gap_count_ = 0;
  std::vector<Range<int64_t>> gaps_;  // merged over CPUs, in order; the last may still be open
};

}  // namespace sonde
