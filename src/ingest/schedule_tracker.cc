#include "ingest/schedule_tracker.h"

#include <algorithm>

#include "base/clock.h"

namespace sonde {
namespace {

constexpr int64_t kStillOpen = INT64_MAX;
// After sched_switch, the old task still runs the few instructions that switch.
constexpr int64_t kLongestSwitchNs = 50 * kNsPerUs;
// A thread that runs for longer than this after a wake-up was not on its way to sleep. Without
// sched_wakeup, nothing else says so.
constexpr int64_t kLongestOvertakingNs = kNsPerMs;

}  // namespace

ScheduleTracker::ScheduleTracker(Profile& profile, TaskTracker& tasks, const SourceInfo& source)
    : profile_(profile),
      tasks_(tasks),
      has_switch_records_(source.has_switches),
      has_handovers_(source.has_handovers),
      follows_cpus_(source.sees_all_cpus),
      is_trace_(source.is_trace) {
  profile.coverage.switches = source.has_switches;
  profile.coverage.all_cpus = source.sees_all_cpus;
  profile.coverage.wakeups = source.has_wakeups;
}

RunState ScheduleTracker::state_of(const ThreadState& thread) const {
  const std::vector<StateSpan>& spans = profile_.threads[thread.id].spans;
  return spans.empty() ? RunState::kUnknown : spans.back().state;
}

inline ScheduleTracker::CpuState& ScheduleTracker::cpu_state(int32_t cpu) {
  CpuState*& recent = recent_cpus_[cpu & (recent_cpus_.size() - 1)];
  if (!recent || recent->record.cpu != cpu) [[unlikely]] {
    recent = &cpus_[cpu];
    recent->record.cpu = cpu;
  }
  return *recent;
}

ThreadState* ScheduleTracker::thread_with_tid(int32_t tid, int64_t time_ns, std::string_view name) {
  if (tid <= 0) return nullptr;
  // Where only some threads are recorded, the others are none of our business.
  ThreadState* thread =
      follows_cpus_ ? &tasks_.thread_of({.time_ns = time_ns, .tid = tid}) : tasks_.find_thread(tid);
  if (thread && follows_cpus_ && state_of(*thread) == RunState::kEnded) {
    thread = &tasks_.reuse_tid(tid, time_ns);
  }
  if (thread) tasks_.suggest_name(*thread, name);
  return thread;
}

// While events were lost, a waiting thread may have run without our knowing.
void ScheduleTracker::cut_wait_at_gap(ThreadState& thread, int64_t time_ns) {
  std::vector<StateSpan>& spans = spans_of(thread);
  if (!is_waiting(state_of(thread))) return;
  const auto gap = std::ranges::upper_bound(gaps_, spans.back().start_ns, {}, &Range<int64_t>::end);
  if (gap == gaps_.end() || gap->begin >= time_ns) return;
  spans.push_back({.start_ns = std::max(gap->begin, spans.back().start_ns)});
}

void ScheduleTracker::set_state(ThreadState& thread, RunState state, int64_t time_ns, int32_t cpu) {
  std::vector<StateSpan>& spans = spans_of(thread);
  if (state_of(thread) == RunState::kEnded) return;
  ScheduleAccount& account = thread.schedule;
  if (time_ns < std::exchange(account.stack_is_good_from_ns, 0)) spans.back().stack = {};
  if (time_ns < std::exchange(account.target_is_good_from_ns, 0)) spans.back().target = 0;
  if (!gaps_.empty()) cut_wait_at_gap(thread, time_ns);
  if (state == RunState::kUnknown && state_of(thread) == state) return;
  if (!spans.empty()) time_ns = std::max(time_ns, spans.back().start_ns);
  // Filled in place: copying one that was just put together stalls.
  StateSpan& span = spans.emplace_back();
  span.start_ns = time_ns;
  span.cpu = static_cast<int16_t>(cpu);
  span.state = state;
  account.woke_while_leaving = false;
}

void ScheduleTracker::leave_cpu(ThreadState& thread, RunState state, const Event& event) {
  // Field by field: copying the account just after a part of it was written stalls.
  state = thread.schedule.next_state.value_or(state);
  const StackId stack = thread.schedule.next_stack;
  const ThreadId waker = thread.schedule.waker;
  const bool was_overtaken = thread.schedule.woken_at_ns &&
                             event.time_ns - *thread.schedule.woken_at_ns <= kLongestOvertakingNs;
  thread.schedule = {};
  if (state_of(thread) == RunState::kEnded) return;
  set_state(thread, state, event.time_ns);
  if (is_waiting(state)) spans_of(thread).back().stack = stack;
  // A wake-up can overtake the switch. The thread is then runnable as soon as it is off the CPU.
  if (is_asleep(state) && was_overtaken) {
    spans_of(thread).back().waker = waker;
    set_state(thread, RunState::kWoken, event.time_ns);
    thread.schedule.woke_while_leaving = true;
  }
}

void ScheduleTracker::mark_event(CpuState& cpu, int64_t time_ns) {
  if (std::exchange(cpu.is_in_gap, false) && --open_gap_count_ == 0) gaps_.back().end = time_ns;
  cpu.last_event_ns = time_ns;
  cpu.has_had_events = true;
}

void ScheduleTracker::occupy(CpuState& cpu, ThreadState* thread, int64_t time_ns) {
  if (thread && state_of(*thread) == RunState::kRunning) {
    // It cannot be on two CPUs, so the other one has missed a switch.
    CpuState& other = cpu_state(spans_of(*thread).back().cpu);
    if (other.is_known && other.current == thread) lose_track(other);
  }
  if (thread) set_state(*thread, RunState::kRunning, time_ns, cpu.record.cpu);
  cpu.previous = std::exchange(cpu.current, thread);
  cpu.since_ns = time_ns;
  cpu.is_known = true;
}

// Makes it unknown what the CPU runs, from its last event on.
void ScheduleTracker::lose_track(CpuState& cpu) {
  if (!std::exchange(cpu.is_known, false)) return;
  const int64_t time_ns = std::max(cpu.last_event_ns, cpu.since_ns);
  if (ThreadState* thread = std::exchange(cpu.current, nullptr)) {
    if (state_of(*thread) == RunState::kRunning && spans_of(*thread).back().cpu == cpu.record.cpu) {
      set_state(*thread, RunState::kUnknown, time_ns);
    }
  } else if (follows_cpus_ && time_ns > cpu.since_ns) {
    cpu.record.idle.push_back({cpu.since_ns, time_ns});
  }
  cpu.since_ns = time_ns;
}

// Call when a thread is woken or comes to a CPU. If its own switches are recorded and there was
// none so far, it has been off the CPU since the recording began.
void ScheduleTracker::add_sleep_at_start(ThreadState& thread) {
  if (spans_of(thread).empty() && has_switch_records_ && !follows_cpus_ && gaps_.empty() &&
      thread.process->is_older_than_recording &&
      profile_.threads[thread.id].lifetime.start_ns == 0) {
    set_state(thread, RunState::kSleeping, 0);
  }
}

// It was taken for asleep when it was woken, and turns out to have been on a CPU all along.
void ScheduleTracker::take_back_first_wakeup(ThreadState& thread) {
  std::vector<StateSpan>& spans = spans_of(thread);
  if (spans.size() != 1 || spans[0].state != RunState::kWoken ||
      !thread.process->is_older_than_recording) {
    return;
  }
  thread.schedule.woken_at_ns = spans[0].start_ns;
  spans.clear();
}

void ScheduleTracker::observe(CpuState& cpu, ThreadState* thread, int64_t time_ns) {
  const bool is_switching = thread == cpu.previous && time_ns - cpu.since_ns < kLongestSwitchNs;
  if (cpu.is_known && cpu.current != thread && !is_switching) lose_track(cpu);
  if (!cpu.is_known) {
    // With no switch before its first event, a CPU has run the same task from the start.
    int64_t start_ns = cpu.has_had_events || cpu.is_in_gap ? time_ns : 0;
    if (thread && start_ns == 0 && is_trace_) take_back_first_wakeup(*thread);
    if (thread && !spans_of(*thread).empty()) start_ns = time_ns;
    cpu.record.unknown_ns += start_ns - cpu.since_ns;
    occupy(cpu, thread, start_ns);
    cpu.previous = thread;
  }
  mark_event(cpu, time_ns);
}

void ScheduleTracker::hand_over(const Event& event, RunState state, ThreadState* next) {
  CpuState& cpu = cpu_state(event.cpu);
  if (!cpu.is_known) {
    cpu.record.unknown_ns += event.time_ns - cpu.since_ns;
  } else if (cpu.current) {
    leave_cpu(*cpu.current, state, event);
  } else {
    cpu.record.idle.push_back({cpu.since_ns, event.time_ns});
  }
  occupy(cpu, next, event.time_ns);
  mark_event(cpu, event.time_ns);
}

void ScheduleTracker::on_activity(const Event& event) {
  if (event.tid < 0) return;
  if (follows_cpus_) {
    CpuState& cpu = cpu_state(event.cpu);
    ThreadState* thread = event.tid == 0 ? nullptr : &tasks_.thread_of(event);
    const bool is_leaving =
        thread && cpu.previous == thread && event.time_ns - cpu.since_ns < kLongestSwitchNs;
    if (thread && state_of(*thread) == RunState::kEnded && !is_leaving) {
      thread = &tasks_.reuse_tid(event.tid, event.time_ns);
    }
    observe(cpu, thread, event.time_ns);
  } else if (event.tid != 0) {
    on_sample(event, tasks_.thread_of(event), 0);
  }
}

void ScheduleTracker::on_sample(const Event& event, ThreadState& thread, int64_t ran_ns) {
  if (follows_cpus_) {
    if (has_switch_records_) on_activity(event);
    return;
  }
  CpuState& cpu = cpu_state(event.cpu);
  const RunState state = state_of(thread);
  // A sample can fall between a switch record and the switch itself.
  if (state == RunState::kUnknown || (is_waiting(state) && !has_switch_records_)) {
    const bool was_there_at_start =
        spans_of(thread).empty() && thread.process->is_older_than_recording && gaps_.empty();
    set_state(thread, RunState::kRunning,
              was_there_at_start && has_switch_records_
                  ? 0
                  : std::max<int64_t>(event.time_ns - ran_ns, 0),
              event.cpu);
  }
  if (state_of(thread) == RunState::kRunning) {
    cpu.current = &thread;
    cpu.is_known = true;
  }
  mark_event(cpu, event.time_ns);
}

void ScheduleTracker::on_switch(const Event& event, const SwitchEvent& change) {
  const RunState state = change.preempted ? RunState::kPreempted : RunState::kSleeping;
  if (follows_cpus_) {
    if (!change.out) return;
    on_activity(event);
    const ThreadState* leaving = cpu_state(event.cpu).current;
    const bool is_last = leaving && leaving->has_ended && !change.preempted;
    return hand_over(event, is_last ? RunState::kEnded : state,
                     thread_with_tid(change.other_tid, event.time_ns, {}));
  }
  if (event.tid <= 0) return;
  ThreadState& thread = tasks_.thread_of(event);
  CpuState& cpu = cpu_state(event.cpu);
  if (change.out) {
    if (is_waiting(state_of(thread))) {
      set_state(thread, RunState::kUnknown, spans_of(thread).back().start_ns);
    }
    on_sample(event, thread, 0);
    leave_cpu(thread, state, event);
  } else {
    if (event.time_ns != 0) add_sleep_at_start(thread);
    if (state_of(thread) == RunState::kRunning) lose_track(cpu_state(spans_of(thread).back().cpu));
    set_state(thread, RunState::kRunning, event.time_ns, event.cpu);
  }
  cpu.current = change.out ? nullptr : &thread;
  cpu.is_known = true;
  mark_event(cpu, event.time_ns);
}

void ScheduleTracker::on_stack_at_switch(const Event& event, ThreadState& thread, StackId stack) {
  thread.schedule.next_stack = stack;
  if (has_switch_records_ || has_handovers_) return;
  profile_.coverage.switches = true;
  leave_cpu(thread, RunState::kSleeping, event);
}

void ScheduleTracker::on_handover(const Event& event, const HandoverEvent& handover) {
  profile_.coverage.switches = profile_.coverage.sleep_states = true;
  ThreadState* thread = event.tid > 0 ? &tasks_.thread_of(event) : nullptr;
  if (thread) {
    // A trace need not have the events that tell of a new name.
    is_trace_ ? tasks_.rename(*thread, handover.name) : tasks_.suggest_name(*thread, handover.name);
    thread->schedule.next_state = handover.state;
  }
  if (has_switch_records_) return;  // the switch record that follows changes the state
  if (follows_cpus_) {
    CpuState& cpu = cpu_state(event.cpu);
    // Unlike other events, this one cannot come from a task that has just been switched out.
    cpu.previous = cpu.current;
    if (event.tid >= 0) observe(cpu, thread, event.time_ns);
    hand_over(event, handover.state,
              thread_with_tid(handover.next_tid, event.time_ns, handover.next_name));
  } else if (thread) {
    leave_cpu(*thread, handover.state, event);
  }
}

void ScheduleTracker::on_wake(const Event& event, const WakeEvent& wake) {
  using Stage = WakeEvent::Stage;
  profile_.coverage.wakeups = true;
  ThreadState* thread = thread_with_tid(wake.woken_tid, event.time_ns, wake.woken_name);
  if (!thread) return;
  const ThreadState* waker =
      wake.in_interrupt || event.tid <= 0 ? nullptr : &tasks_.thread_of(event);
  if (wake.stage != Stage::kOfNewThread && thread != waker) add_sleep_at_start(*thread);
  const ThreadId waker_id = waker && waker != thread ? waker->id : ThreadId();
  std::vector<StateSpan>& spans = spans_of(*thread);
  ScheduleAccount& account = thread->schedule;
  if (state_of(*thread) == RunState::kRunning) {
    account.woken_at_ns = wake.stage == Stage::kBegun ? std::optional(event.time_ns) : std::nullopt;
    account.waker = waker_id;
    return;
  }
  // A second wake-up shows that the one before the switch did not wake the thread.
  if (account.woke_while_leaving && wake.stage == Stage::kBegun) spans.pop_back();
  account.woke_while_leaving = false;
  if (!gaps_.empty()) cut_wait_at_gap(*thread, event.time_ns);
  if (is_asleep(state_of(*thread))) spans.back().waker = waker_id;
  if (is_asleep(state_of(*thread)) || state_of(*thread) == RunState::kUnknown) {
    set_state(*thread, RunState::kWoken, event.time_ns);
  }
}

// Where wake-ups are recorded, sched_wakeup_new gives this a few microseconds more exactly.
void ScheduleTracker::on_new_thread(const Event& event, ThreadState& thread) {
  if (has_switch_records_ && spans_of(thread).empty()) {
    set_state(thread, RunState::kWoken, event.time_ns);
  }
}

// A CPU's switches show the end itself. A thread's own records stop a little before it.
void ScheduleTracker::on_exit(const Event& event, ThreadState& thread) {
  if (!follows_cpus_ && !spans_of(thread).empty()) {
    set_state(thread, RunState::kEnded, event.time_ns);
  }
}

void ScheduleTracker::on_loss(const Event& event, const LossEvent& loss) {
  if (!loss.by_kernel || !loss.may_hold_switches || event.cpu == kUnknownCpu) return;
  CpuState& cpu = cpu_state(event.cpu);
  cpu.record.dropped_events += static_cast<int64_t>(loss.records);
  cpu.record.drops_of_unknown_size += loss.records == 0 ? 1 : 0;
  lose_track(cpu);
  if (std::exchange(cpu.is_in_gap, true)) return;
  ++open_gap_count_;
  Range<int64_t> gap{cpu.last_event_ns, kStillOpen};
  for (; !gaps_.empty() && gaps_.back().end >= gap.begin; gaps_.pop_back()) {
    gap.begin = std::min(gap.begin, gaps_.back().begin);
  }
  gaps_.push_back(gap);
}

StateSpan* ScheduleTracker::sleep_seen_by(const Event& event, const BlockedEvent& blocked,
                                          ThreadState& thread) {
  std::vector<StateSpan>& spans = spans_of(thread);
  // With no switch so far, it has slept since before the recording began.
  if (state_of(thread) == RunState::kUnknown) {
    set_state(thread, RunState::kSleeping, spans.empty() ? 0 : event.time_ns);
  }
  if (!is_asleep(state_of(thread))) return nullptr;
  StateSpan& sleep = spans.back();
  // Only the first look at a thread that joins a crowd can tell so.
  if (sleep.kind != WaitKind::kCrowded) sleep.kind = blocked.kind;
  const bool has_runtime_frames = !blocked.stack.runtime_frames.empty();
  if (!sleep.stack || (has_runtime_frames && !thread.schedule.stack_has_runtime_frames)) {
    sleep.stack = {};
    thread.schedule.stack_has_runtime_frames = has_runtime_frames;
    thread.schedule.stack_is_good_from_ns = event.time_ns + blocked.read_duration_ns;
  }
  return &sleep;
}

void ScheduleTracker::finish() {
  const int64_t end_ns = profile_.recording.duration_ns;
  if (profile_.coverage.switches && !has_switch_records_ && !follows_cpus_) {
    profile_.diagnostics.note(
        "The recording does not say when threads came back to a CPU, so each wait lasts until the "
        "thread's next sample. Record with `perf record --switch-events` for exact times.");
  }
  for (auto& [number, cpu] : cpus_) {
    if (cpu.is_known && !cpu.current && cpu.since_ns < end_ns) {
      cpu.record.idle.push_back({cpu.since_ns, end_ns});
    }
    if (!cpu.is_known) cpu.record.unknown_ns += end_ns - cpu.since_ns;
    if (!follows_cpus_) {
      cpu.record = {number, {}, 0, cpu.record.dropped_events, cpu.record.drops_of_unknown_size};
    }
    if (number != kUnknownCpu && profile_.coverage.switches) {
      profile_.cpus.push_back(std::move(cpu.record));
    }
  }
  for (ThreadState& thread : tasks_.threads()) {
    std::vector<StateSpan>& spans = spans_of(thread);
    if (!profile_.coverage.switches) spans = {};
    if (spans.empty()) continue;
    if (thread.schedule.woke_while_leaving) spans.pop_back();  // nothing has confirmed it
    const std::optional<int64_t> exit_ns = profile_.threads[thread.id].lifetime.end_ns;
    set_state(
        thread, RunState::kEnded,
        exit_ns && (!follows_cpus_ || state_of(thread) != RunState::kRunning) ? *exit_ns : end_ns);
  }
}

}  // namespace sonde
