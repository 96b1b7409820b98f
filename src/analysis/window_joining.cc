#include "analysis/window_joining.h"

#include <algorithm>

#include "analysis/code_importer.h"

namespace sonde {
namespace {

class WindowJoiner {
 public:
  explicit WindowJoiner(const Profile& first)
      : joined_{.recording = first.recording, .coverage = first.coverage, .events = first.events} {
    joined_.recording.duration_ns = joined_.recording.completed_stacks = 0;
  }

  void add(Profile window) {
    offset_ns_ = joined_.recording.duration_ns;
    joined_.recording.duration_ns += window.recording.duration_ns;
    joined_.recording.completed_stacks += window.recording.completed_stacks;
    joined_.recording.truncation_is_known &= window.recording.truncation_is_known;
    joined_.diagnostics.add(window.diagnostics);
    code_.import_from(window);
    Table<ProcessId, ProcessId> process_ids;
    for (const Process& process : window.processes) {
      process_ids.add(add_process(process, process_ids));
    }
    Table<ThreadId, ThreadId> thread_ids;
    for (const Thread& thread : window.threads) {
      thread_ids.add(track_of(thread, process_ids[thread.process]));
    }
    for (const ThreadId id : window.threads.ids()) {
      append(window.threads[id], thread_ids, joined_.threads[thread_ids[id]]);
    }
    for (const CpuRecord& cpu : window.cpus) add_cpu(cpu);
  }

  // A program may write its markers late, when their time has left the windows.
  Profile finish() && {
    for (Thread& thread : joined_.threads) {
      std::erase_if(thread.markers, [](const Marker& marker) {
        return marker.end_ns.value_or(marker.start_ns) < 0;
      });
    }
    return std::move(joined_);
  }

 private:
  static bool goes_on(const Lifetime& earlier, const Lifetime& later) {
    return !earlier.end_ns && later.start_ns == 0;
  }

  void end_like(const Lifetime& later, Lifetime& whole) const {
    if (later.end_ns) whole.end_ns = *later.end_ns + offset_ns_;
  }

  template <class Rows, class Row>
  void append_rows(const Rows& later, int64_t Row::*time_ns, Rows& rows) const {
    for (Row row : later) {
      row.*time_ns += offset_ns_;
      rows.push_back(row);
    }
  }

  ProcessId add_process(const Process& later, const Table<ProcessId, ProcessId>& ids) {
    ProcessId& id = processes_[later.pid];
    if (!id || !goes_on(joined_.processes[id].lifetime, later.lifetime) || later.replaced_parent) {
      id = joined_.processes.add({.pid = later.pid,
                                  .lifetime = {later.lifetime.start_ns + offset_ns_},
                                  .parent = later.parent ? ids[later.parent] : ProcessId(),
                                  .replaced_parent = later.replaced_parent,
                                  .former_programs = later.former_programs});
    }
    Process& process = joined_.processes[id];
    process.name = later.name;
    process.program = later.program;
    process.arguments = later.arguments;
    process.peak_resident_bytes = std::max(process.peak_resident_bytes, later.peak_resident_bytes);
    end_like(later.lifetime, process.lifetime);
    append_rows(later.memory, &MemoryPoint::time_ns, process.memory);
    return id;
  }

  ThreadId track_of(const Thread& later, ProcessId process) {
    ThreadId& id = threads_[{process, later.tid}];
    if (!id || !goes_on(joined_.threads[id].lifetime, later.lifetime)) {
      id = joined_.threads.add({.process = process,
                                .tid = later.tid,
                                .is_main = later.is_main,
                                .is_cpu_track = later.is_cpu_track,
                                .lifetime = {later.lifetime.start_ns + offset_ns_}});
    }
    end_like(later.lifetime, joined_.threads[id].lifetime);
    return id;
  }

  void append(const Thread& later, const Table<ThreadId, ThreadId>& ids, Thread& track) const {
    track.name = later.name;
    append_rows(later.samples, &Sample::time_ns, track.samples);
    append_rows(later.growth, &MemoryGrowth::time_ns, track.growth);
    for (const auto& [time_ns, holder] : later.holders) {
      track.holders.push_back({time_ns + offset_ns_, ids[holder]});
    }
    for (Marker marker : later.markers) {
      marker.start_ns += offset_ns_;
      if (marker.end_ns) *marker.end_ns += offset_ns_;
      track.markers.push_back(marker);
    }
    append_spans(later, ids, track);
    track.faults.all += later.faults.all;
    track.faults.major += later.faults.major;
    track.folded_migrations += later.folded_migrations;
  }

  void append_spans(const Thread& later, const Table<ThreadId, ThreadId>& ids,
                    Thread& track) const {
    std::vector<uint8_t> targets{0};
    for (const WaitTarget& target : later.targets) targets.push_back(track.intern_target(target));
    std::vector<StateSpan>& spans = track.spans;
    for (StateSpan span : later.spans) {
      span.start_ns += offset_ns_;
      span.target = targets[span.target];
      if (span.waker) span.waker = ids[span.waker];
      if (!spans.empty() && spans.back().state == RunState::kEnded) take_back_end(spans, span);
      spans.push_back(span);
    }
  }

  // If `next` is the rest of the last span, it becomes the whole of it.
  static void take_back_end(std::vector<StateSpan>& spans, StateSpan& next) {
    if (spans.back().start_ns < next.start_ns) {
      spans.back().state = RunState::kUnknown;
      return;
    }
    next.start_ns = spans.back().start_ns;
    spans.pop_back();
    if (spans.empty()) return;
    const StateSpan last = spans.back();
    if (last.state != next.state || last.folded_count != 0 || next.folded_count != 0) return;
    spans.pop_back();
    next.start_ns = last.start_ns;
    // A window that a wait fills cannot tell it from idleness.
    if (last.stack && !last.stack_is_estimated && next.kind == WaitKind::kIdle) {
      next.stack = last.stack;
      next.kind = last.kind;
    }
  }

  void add_cpu(const CpuRecord& later) {
    auto cpu = std::ranges::lower_bound(joined_.cpus, later.cpu, {}, &CpuRecord::cpu);
    if (cpu == joined_.cpus.end() || cpu->cpu != later.cpu) {
      cpu = joined_.cpus.insert(cpu, {later.cpu});
    }
    for (const auto& [begin_ns, end_ns] : later.idle) {
      cpu->idle.push_back({begin_ns + offset_ns_, end_ns + offset_ns_});
    }
    cpu->unknown_ns += later.unknown_ns;
    cpu->dropped_events += later.dropped_events;
    cpu->drops_of_unknown_size += later.drops_of_unknown_size;
  }

  Profile joined_;
  CodeImporter code_{joined_};
  int64_t offset_ns_ = 0;                  // of the window at hand
  HashMap<int32_t, ProcessId> processes_;  // the latest of each id
  HashMap<std::pair<ProcessId, int32_t>, ThreadId> threads_;
};

}  // namespace

Profile join_windows(const std::deque<Profile>& windows) {
  WindowJoiner joiner(windows.front());
  for (const Profile& window : windows) joiner.add(window);
  return std::move(joiner).finish();
}

}  // namespace sonde
