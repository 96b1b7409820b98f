#include "ingest/ingestor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "ingest/aux_file_tracker.h"
#include "ingest/counter_weights.h"
#include "ingest/cpu_tracks.h"
#include "ingest/heap_tracker.h"
#include "ingest/memory_tracker.h"
#include "ingest/off_cpu_tracker.h"
#include "ingest/schedule_tracker.h"
#include "ingest/stack_tracker.h"
#include "ingest/target_tracker.h"
#include "ingest/task_tracker.h"
#include "ingest/title_tracker.h"
#include "model/thread_removal.h"

namespace sonde {

// Hands each kind of event to the trackers that it concerns. `event` is timed from the start of
// the profile, and its body is passed as the second argument.
class Ingestor::Trackers {
 public:
  explicit Trackers(const Ingestor& owner)
      : profile_(owner.profile_),
        options_(owner.options_),
        source_(owner.source_),
        tasks_(profile_, options_),
        titles_(profile_, options_),
        modules_(profile_, source_, owner.finder_, owner.watch_binary_,
                 options_.opens_files_lazily),
        stacks_(profile_, modules_, source_),
        cpu_tracks_(profile_, source_, options_),
        aux_files_(profile_, source_, options_),
        schedule_(profile_, tasks_, source_),
        targets_(profile_, options_),
        memory_(profile_),
        heap_(profile_, stacks_) {
    for (const SampledEvent& event : source_.events) {
      is_switch_event_.push_back(
          event.name.starts_with("sched:sched_switch") ||
          (source_.has_switches && event.name.starts_with("context-switches")));
    }
  }

  void handle(const Event& event, const SampleEvent& sampled) {
    if (sampled.shows_activity) schedule_.on_activity(event);
    ThreadState& state = tasks_.thread_of(event);
    const StackId stack =
        options_.schedule_only ? StackId() : stacks_.stack_of(sampled, state, event.time_ns);
    tracepoint_stack_ = sampled.callers == CallerCoverage::kNotRecorded ? StackId() : stack;
    if (!sampled.is_kept) return;
    if (event.tid > 0) {
      const SampledEvent& kind = profile_.events[EventId(sampled.event_index)];
      if (kind.cpu_time == SampledEvent::CpuTime::kPeriod) {
        clock_ns_ = saturating_sum(clock_ns_, std::min<uint64_t>(sampled.period, UINT32_MAX));
      }
      schedule_.on_sample(event, state, kind.interval_ns);
      if (is_switch_event_[sampled.event_index]) {
        schedule_.on_stack_at_switch(event, state, tracepoint_stack_);
      }
    }
    ++state.process->sample_count;
    titles_.on_activity(*state.process, event.time_ns);
    if (!options_.schedule_only) keep_sample(event, sampled, state, stack);
  }

  void handle(const Event& event, const MappingEvent& mapping) {
    if (options_.schedule_only) return;
    if (mapping.in_kernel) return modules_.map_kernel_code(mapping);
    if (AuxFileTracker::is_aux_file(mapping.path)) {
      return aux_files_.on_aux_file(event, mapping, tasks_.thread_of(event));
    }
    if (!mapping.executable) return;
    ProcessState& process = tasks_.process_of(event);
    if (!modules_.map_user_code(event, mapping, process)) {
      aux_files_.on_generated_code(event, process);
    } else if (process.sample_count != 0 && event.time_ns != 0) {
      profile_.threads[tasks_.thread_of(event).id].markers.push_back(
          {profile_.strings.intern("mmap"), profile_.strings.intern(repair_utf8(mapping.path)),
           event.time_ns});
    }
  }

  void handle(const Event& event, const RuntimeEvent& found) {
    ProcessState& process = tasks_.process_of(event);
    process.use_runtime(found.runtime);
    process.has_read_runtime = true;
  }

  void handle(const Event& event, const ForkEvent& fork) {
    tasks_.on_fork(event, fork);
    ThreadState& child = tasks_.thread_of(event);
    aux_files_.on_fork(event, *child.process);
    if (fork.already_running) return;
    schedule_.on_new_thread(event, child);
    const ThreadState* parent = tasks_.find_thread(fork.parent_tid);
    if (parent && parent->process != child.process) {
      memory_.on_fork(event, *parent, *child.process);
    }
  }

  void handle(const Event& event, const NameEvent& name) {
    if (name.by_exec) memory_.on_space_given_up(tasks_.process_of(event));
    tasks_.on_name(event, name);
    if (!name.by_exec) return;
    ThreadState& thread = tasks_.thread_of(event);
    thread.cpu.start_running(event.time_ns);
    schedule_.on_sample(event, thread, 0);
    memory_.on_exec(*thread.process);
  }

  void handle(const Event& event, const ExitEvent& /*exit*/) {
    ThreadState& thread = tasks_.thread_of(event);
    thread.cpu.stop_running(event.time_ns);
    schedule_.on_exit(event, thread);
    stacks_.on_thread_end(thread.id);
    tasks_.on_exit(event);
    if (thread.process->live_threads != 0) return;
    memory_.on_space_given_up(*thread.process);
    thread.process->use_runtime(nullptr);  // a build may start thousands
  }

  void handle(const Event& event, const SwitchEvent& change) {
    // All CPUs' idle tasks share the id 0.
    if (event.tid > 0) {
      CpuAccount& cpu = tasks_.thread_of(event).cpu;
      change.out ? cpu.stop_running(event.time_ns) : cpu.start_running(event.time_ns);
    }
    schedule_.on_switch(event, change);
  }

  void handle(const Event& event, const ActivityEvent& activity) {
    tracepoint_stack_ = {};
    schedule_.on_activity(event);
    if (event.tid > 0 && !activity.name.empty()) {
      tasks_.suggest_name(tasks_.thread_of(event), activity.name);
    }
  }

  void handle(const Event& event, const HandoverEvent& handover) {
    schedule_.on_handover(event, handover);
    if (handover.state == RunState::kEnded && event.tid > 0 && !source_.has_switches) {
      handle(event, ExitEvent{});
    }
  }

  void handle(const Event& event, const WakeEvent& wake) { schedule_.on_wake(event, wake); }

  void handle(const Event& event, const BlockedEvent& blocked) {
    ThreadState* thread = tasks_.find_thread(event.tid);
    StateSpan* sleep = thread ? schedule_.sleep_seen_by(event, blocked, *thread) : nullptr;
    if (sleep && !sleep->stack && blocked.has_stack) {
      sleep->stack = stacks_.stack_of(blocked.stack, *thread, event.time_ns);
    }
  }

  void handle(const Event& event, const TargetEvent& target) {
    if (ThreadState* thread = tasks_.find_thread(event.tid)) {
      targets_.on_target(event, target, *thread);
    }
  }

  void handle(const Event& event, const OffCpuEvent& sleep) {
    if (options_.schedule_only || event.tid <= 0) return;
    // The two ids come packed in one word, and are put in the order that fits the known threads.
    ThreadState* thread = tasks_.find_thread(event.pid);
    if (!thread || thread->process->pid != event.tid) thread = &tasks_.thread_of(event);
    off_cpu_.add(thread->id,
                 {sleep.duration_ns, stacks_.stack_of(sleep.stack, *thread, event.time_ns),
                  event.time_ns != 0 ? std::optional(event.time_ns) : std::nullopt});
  }

  void handle(const Event& /*event*/, const MultiplexEvent& turns) {
    multiplexed_.push_back(turns);
  }

  // The word was read from the program's memory, and is believed only if it names a sibling.
  void handle(const Event& event, const HolderEvent& lock) {
    const ThreadState* waiter = tasks_.find_thread(event.tid);
    const ThreadState* holder = tasks_.find_thread(lock.holder_tid);
    if (waiter && holder && holder != waiter && holder->process == waiter->process) {
      profile_.threads[waiter->id].holders.push_back({event.time_ns, holder->id});
    }
  }

  void handle(const Event& event, const FaultEvent& faults) {
    profile_.coverage.faults = true;
    if (event.tid <= 0) return;
    FaultCounts& counts = profile_.threads[tasks_.thread_of(event).id].faults;
    counts.all += faults.count;
    counts.major += faults.major_count;
  }

  void handle(const Event& event, const MinorFaultTotalEvent& total) {
    ThreadState* thread = tasks_.find_thread(event.tid);
    if (!thread || thread->process->pid != event.pid || (thread->has_ended && !total.is_final)) {
      return;
    }
    FaultCounts& counts = profile_.threads[thread->id].faults;
    const int64_t added = total.count - std::exchange(thread->minor_fault_total, total.count);
    counts.all = std::max(counts.all + added, counts.major);
  }

  void handle(const Event& event, const RssEvent& rss) {
    ThreadState* thread = event.tid > 0 ? &tasks_.thread_of(event) : nullptr;
    ProcessState* owner = memory_.on_rss(event, rss, thread, tracepoint_stack_);
    if (thread && owner) thread->shares_memory_with = owner;
  }

  void handle(const Event& event, const MemoryEvent& reading) {
    memory_.on_reading(event, reading, tasks_.process_of(event));
    titles_.on_activity(tasks_.process_of(event), event.time_ns);
  }

  void handle(const Event& /*event*/, const HeapEvent& heap) {
    heap_.on_operations(heap.operations);
  }

  void handle(const Event& event, const LaneEvent& lane) {
    heap_.on_lane(lane, tasks_.thread_of(event));
  }

  void handle(const Event& event, const InterpretedFrameEvent& frame) {
    heap_.on_interpreted_frame(frame, tasks_.process_of(event));
  }

  void handle(const Event& event, const TallyEvent& tally) {
    heap_.on_tally(tally, tasks_.process_of(event));
  }

  void handle(const Event& event, const HeapEndEvent& end) {
    heap_.on_end(end, tasks_.process_of(event), event.time_ns);
  }

  void handle(const Event& event, const LossEvent& loss) {
    profile_.diagnostics.count(loss.by_kernel ? Damage::kLostRecords : Damage::kDroppedSamples,
                               loss.records);
    if (loss.records == 0) profile_.diagnostics.count(Damage::kUncountedGaps);
    schedule_.on_loss(event, loss);
    mark_damage(event, "Lost events", fmt::format("{} lost", loss.records));
  }

  void handle(const Event& event, const ThrottleEvent& /*throttle*/) {
    profile_.diagnostics.count(Damage::kThrottles);
    mark_damage(event, "Throttled", "the kernel paused sampling");
  }

  int64_t sampled_clock_ns() const { return source_.has_switches ? clock_ns_ : 0; }

  void seal_segment() {
    memory_.on_seal();
    if (profile_.heap) heap_.show_so_far(profile_.recording.duration_ns);
  }

  CodeFiles hand_over_to(Trackers& next) {
    const Survivors survivors = next.tasks_.continue_from(tasks_, profile_.recording.duration_ns);
    next.memory_.continue_from(memory_, survivors);
    // These are still open, and finishing renumbers the threads.
    std::vector<std::pair<ThreadState*, StackId>> waits;
    for (const auto& [id, state] : survivors.threads) {
      if (const StackId stack = next.continue_span(profile_.threads[id], *state)) {
        waits.emplace_back(state, stack);
      }
    }
    CodeFiles files = finish(true);
    next.modules_.continue_from(modules_, survivors);
    next.aux_files_.continue_from(aux_files_, survivors);
    for (const auto& [state, stack] : waits) {
      next.profile_.threads[state->id].spans[0].stack =
          next.stack_like(stack, *this, *state->process);
    }
    return files;
  }

  CodeFiles finish(bool goes_on) {
    schedule_.finish();
    tasks_.join_guessed_processes();
    titles_.finish(tasks_.processes());
    stacks_.finish();
    memory_.finish();
    correct_times();
    CodeFiles files{.binaries = modules_.finish()};
    aux_files_.add_markers(goes_on);
    for (const ProcessState& process : tasks_.processes()) {
      if (process.generated_frames.empty()) continue;
      files.generated.push_back(aux_files_.take_generated_code(process));
    }
    cpu_tracks_.finish(stacks_.index());
    if (last_sampled_thread_) remove_bystanders();
    return files;
  }

 private:
  // Returns its stack, in the earlier profile. Where whole CPUs are followed, the first event of
  // each shows what it was running.
  StackId continue_span(const Thread& earlier, const ThreadState& state) {
    if (earlier.spans.empty()) return {};
    const StateSpan& old = earlier.spans.back();
    if (!is_waiting(old.state) && (old.state != RunState::kRunning || source_.sees_all_cpus)) {
      return {};
    }
    Thread& thread = profile_.threads[state.id];
    StateSpan& span =
        thread.spans.emplace_back(StateSpan{.cpu = old.cpu, .state = old.state, .kind = old.kind});
    if (const WaitTarget* target = earlier.target_of(old)) {
      span.target = thread.intern_target(*target);
    }
    return old.stack;
  }

  StackId stack_like(StackId old, const Trackers& earlier, ProcessState& process) {
    std::vector<const Frame*> frames;
    for (; old; old = earlier.profile_.stacks[old].caller) {
      frames.push_back(&earlier.profile_.frame_of(old));
    }
    StackId stack;
    for (; !frames.empty(); frames.pop_back()) {
      const Frame& frame = *frames.back();
      stack = stacks_.index().intern(
          stack, frame.address
                     ? modules_.frame_like(frame, earlier.modules_, process)
                     : add_label_frame(profile_, earlier.profile_.name_of(frame.function)));
    }
    return stack;
  }

  // With what is known only once all events are in.
  void correct_times() {
    for (const MultiplexEvent& turns : multiplexed_) {
      scale_multiplexed_event(profile_, EventId(turns.event_index), turns.counted_share);
    }
    if (!source_.kernel_sampled) weigh_user_cycles(profile_);
    off_cpu_.finish(profile_);
  }

  void keep_sample(const Event& event, const SampleEvent& sampled, ThreadState& state,
                   StackId stack) {
    Sample sample{event.time_ns, sampled.period, stack, EventId(sampled.event_index)};
    sample.count = sampled.count;
    if (const SampledEvent& kind = profile_.events[sample.event]; kind.measures_cpu()) {
      state.cpu.charge(sample, kind, source_.has_switches);
      cpu_tracks_.on_sample(event.cpu, state.id);
    }
    last_sampled_thread_ = state.id;

    Thread& thread = profile_.threads[state.id];
    thread.samples.push_back(sample);
    // The kernel reports an exit before it has finished with the task.
    for (Lifetime* lifetime : {&thread.lifetime, &profile_.processes[thread.process].lifetime}) {
      if (lifetime->end_ns) lifetime->end_ns = std::max(*lifetime->end_ns, event.time_ns);
    }
  }

  // A ring is shared, so a loss belongs to no one thread. It is shown where the viewer is looking.
  void mark_damage(const Event& event, std::string_view name, const std::string& text) {
    if (!last_sampled_thread_) return;
    profile_.threads[last_sampled_thread_].markers.push_back(
        {profile_.strings.intern(name), profile_.strings.intern(text), event.time_ns});
  }

  // A recording of the whole system is told of hundreds of processes that never run.
  void remove_bystanders() {
    remove_threads(profile_, [&](const Thread& thread) {
      if (thread.is_cpu_track || !thread.markers.empty()) return false;
      const ProcessState& process = tasks_.processes()[thread.process.index()];
      const auto is_awake = [](const StateSpan& span) {
        return span.state == RunState::kRunning || is_runnable(span.state);
      };
      const bool has_schedule = source_.sees_all_cpus ? std::ranges::any_of(thread.spans, is_awake)
                                                      : !thread.spans.empty();
      return process.is_older_than_recording && process.sample_count == 0 && !has_schedule;
    });
  }

  Profile& profile_;
  const IngestOptions& options_;
  const SourceInfo& source_;
  TaskTracker tasks_;
  TitleTracker titles_;
  ModuleTracker modules_;
  StackTracker stacks_;
  CpuTracks cpu_tracks_;
  AuxFileTracker aux_files_;
  ScheduleTracker schedule_;
  TargetTracker targets_;
  MemoryTracker memory_;
  HeapTracker heap_;
  OffCpuTracker off_cpu_;
  std::vector<MultiplexEvent> multiplexed_;
  int64_t clock_ns_ = 0;  // the periods of all samples of a CPU clock
  std::vector<bool> is_switch_event_;
  ThreadId last_sampled_thread_;
  StackId tracepoint_stack_;  // of the sample that came with the tracepoint at hand
};

Ingestor::Ingestor(Profile& profile, IngestOptions options, const FileFinder& finder)
    : profile_(profile), options_(std::move(options)), finder_(finder) {}

Ingestor::~Ingestor() = default;

void Ingestor::begin(const SourceInfo& info) {
  source_ = info;
  Recording& recording = profile_.recording;
  recording.name = info.name;
  recording.sampler = info.sampler;
  recording.is_imported = info.where != RecordedWhere::kLive;
  recording.arch_name = info.arch_name;
  recording.system = info.system;
  recording.host = info.host;
  if (info.heap) {
    profile_.heap = {.mode = info.heap->mode,
                     .has_changes = info.heap->mode == HeapMode::kHeap,
                     .is_attached = info.heap->is_attached,
                     .sample_bytes = info.heap->sample_bytes};
  } else {
    recording.kernel_sampled = info.kernel_sampled;
  }
  profile_.coverage.rough_switches = info.has_rough_switches;
  profile_.coverage.kernel_time_in_callers = info.has_kernel_time_in_callers;
  profile_.coverage.faults = info.counts_faults;
  profile_.coverage.major_faults = info.counts_major_faults;
  for (const SampledEvent& event : info.events) profile_.events.add(event);
  trackers_ = std::make_unique<Trackers>(*this);
}

void Ingestor::start_at(int64_t clock_ns) {
  if (has_started_) return;
  has_started_ = true;
  profile_.recording.start_clock_ns = clock_ns;
  if (source_.unix_minus_clock_ns != 0) {
    profile_.recording.start_unix_ms =
        saturating_sum(clock_ns, source_.unix_minus_clock_ns) / kNsPerMs;
  }
}

void Ingestor::on_event(const Event& event) {
  constexpr int64_t kLongestRecordingNs = int64_t{1} << 55;  // more than a year
  Recording& recording = profile_.recording;
  Event& relative = without_body_;
  relative.time_ns = 0;
  relative.pid = event.pid;
  relative.tid = event.tid;
  relative.cpu = event.cpu;
  if (event.time_ns != 0) {
    start_at(event.time_ns);
    relative.time_ns = std::max<int64_t>(event.time_ns - recording.start_clock_ns, 0);
    if (relative.time_ns > kLongestRecordingNs) {
      return profile_.diagnostics.count(Damage::kBadRecords);
    }
    recording.duration_ns = std::max(recording.duration_ns, relative.time_ns);
  }
  std::visit([&](const auto& body) { trackers_->handle(relative, body); }, event.body);
}

int64_t Ingestor::sampled_clock_ns() const { return trackers_->sampled_clock_ns(); }

void Ingestor::seal_segment(int64_t clock_ns) {
  // Threads that sleep bring no events, but their time passes.
  Recording& recording = profile_.recording;
  recording.duration_ns = std::max(recording.duration_ns, clock_ns - recording.start_clock_ns);
  trackers_->seal_segment();
}

CodeFiles Ingestor::finish(std::optional<int64_t> end_clock_ns) {
  Recording& recording = profile_.recording;
  if (end_clock_ns) {
    recording.duration_ns =
        std::max(recording.duration_ns, *end_clock_ns - recording.start_clock_ns);
  }
  if (profile_.heap) profile_.heap->end_time = recording.duration_ns;
  return trackers_->finish(false);
}

CodeFiles Ingestor::hand_over_to(Ingestor& next, int64_t end_clock_ns) {
  Recording& recording = profile_.recording;
  recording.duration_ns = std::max(recording.duration_ns, end_clock_ns - recording.start_clock_ns);
  next.start_at(recording.start_clock_ns + recording.duration_ns);
  next.profile_.coverage = profile_.coverage;
  return trackers_->hand_over_to(*next.trackers_);
}

}  // namespace sonde
