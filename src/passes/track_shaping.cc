#include "passes/track_shaping.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "model/stack_index.h"
#include "model/thread_removal.h"

namespace sonde {
namespace {

// By the pid and name of a process, the pid of the track that it took over.
using TrackPids = std::map<std::pair<int32_t, std::string>, int32_t>;

// A task's last events can come a little after its end, and so after the start of the next.
template <class Rows, class Row>
void append_in_order(Rows& rows, const Rows& later, int64_t Row::*time_ns) {
  for (Row row : later) {
    if (!rows.empty()) row.*time_ns = std::max(row.*time_ns, rows[rows.size() - 1].*time_ns);
    rows.push_back(row);
  }
}

void append_to_track(const Process& process, Process& track) {
  append_in_order(track.memory, process.memory, &MemoryPoint::time_ns);
  append_in_order(track.heap, process.heap, &HeapPoint::time_ns);
  track.peak_resident_bytes = std::max(track.peak_resident_bytes, process.peak_resident_bytes);
}

void append_to_track(const Thread& thread, Thread& track) {
  append_in_order(track.samples, thread.samples, &Sample::time_ns);
  append_in_order(track.spans, thread.spans, &StateSpan::start_ns);
  for (StateSpan& span : std::span(track.spans).last(thread.spans.size())) {
    if (span.target != 0) span.target = track.intern_target(*thread.target_of(span));
  }
  append_in_order(track.holders, thread.holders, &HolderSighting::time_ns);
  append_in_order(track.growth, thread.growth, &MemoryGrowth::time_ns);
  track.markers.insert(track.markers.end(), thread.markers.begin(), thread.markers.end());
  for (const auto sites : {&Thread::heap_sites, &Thread::mapping_sites}) {
    (track.*sites).insert((track.*sites).end(), (thread.*sites).begin(), (thread.*sites).end());
  }
  track.folded_migrations += thread.folded_migrations;
  track.faults.all += thread.faults.all;
  track.faults.major += thread.faults.major;
}

// Moves `task` to the first of `candidates` that has ended by its start, or else to a new track.
template <class TrackId, class Task>
TrackId take_track(Table<TrackId, Task>& tracks, std::vector<TrackId>& candidates, Task task) {
  for (const TrackId id : candidates) {
    std::optional<int64_t>& end_ns = tracks[id].lifetime.end_ns;
    if (end_ns && *end_ns <= task.lifetime.start_ns) {
      end_ns = task.lifetime.end_ns;
      append_to_track(task, tracks[id]);
      return id;
    }
  }
  candidates.push_back(tracks.add(std::move(task)));
  return candidates.back();
}

// Each process takes over the oldest track of an ended process of its name, and each thread that of
// an ended thread of its name in that track's process. Both tables are in the order in which their
// tasks started.
TrackPids reuse_tracks(Profile& profile) {
  TrackPids track_pids;
  Table<ProcessId, ProcessId> track_of_process;
  std::map<std::pair<OriginId, std::string>, std::vector<ProcessId>> process_tracks;
  for (const Process& process : std::exchange(profile.processes, {})) {
    const ProcessId track =
        take_track(profile.processes, process_tracks[{process.origin, process.name}], process);
    track_of_process.add(track);
    track_pids[{process.pid, process.name}] = profile.processes[track].pid;
  }

  // A track of several processes has no one parent, and no one command.
  if (profile.processes.size() < track_of_process.size()) {
    for (Process& track : profile.processes) {
      track.parent = {};
      track.replaced_parent = false;
      track.arguments.clear();
      track.former_programs.clear();
    }
  }

  std::map<std::tuple<ProcessId, bool, std::string>, std::vector<ThreadId>> thread_tracks;
  Table<ThreadId, ThreadId> track_of_thread;
  const StringId marker_name = profile.strings.intern("Lifetime");
  for (Thread& thread : std::exchange(profile.threads, {})) {
    thread.process = track_of_process[thread.process];
    if (!thread.is_cpu_track) {
      const std::string text = fmt::format("{} {}", thread.is_main ? "pid" : "tid", thread.tid);
      thread.markers.push_back({marker_name, profile.strings.intern(text), thread.lifetime.start_ns,
                                thread.lifetime.end_ns.value_or(profile.recording.duration_ns)});
    }
    auto& candidates = thread_tracks[{thread.process, thread.is_main, thread.name}];
    track_of_thread.add(take_track(profile.threads, candidates, std::move(thread)));
  }
  renumber_threads(profile, track_of_thread);
  if (profile.threads.size() < track_of_thread.size()) {
    profile.diagnostics.note(
        fmt::format("--reuse-threads put {} threads on {} tracks, each with the ids of its first, "
                    "and without a process tree.",
                    track_of_thread.size(), profile.threads.size()));
  }
  return track_pids;
}

void note_other_threads(Profile& profile) {
  size_t sample_count = 0;
  for (const Thread& thread : profile.threads) {
    if (!thread.is_main && !thread.is_cpu_track) sample_count += thread.samples.size();
  }
  if (sample_count == 0) return;
  profile.diagnostics.note(
      fmt::format("--main-thread-only left out {} samples of other threads.", sample_count));
}

// Stacks that were cut in a deep recursion line up once the run at their outer end is one frame.
void fold_recursive_prefix(Profile& profile) {
  rewrite_stacks(profile, [&](StackIndex& index, StackId caller, FrameId frame) {
    if (caller && profile.stacks[caller].frame == frame) {
      const StackId above = profile.stacks[caller].caller;
      const bool is_outermost_code = !above || !profile.frame_of(above).address;
      if (is_outermost_code) return caller;
    }
    return index.intern(caller, frame);
  });
}

}  // namespace

void shape_tracks(Profile& profile, const IngestOptions& options,
                  std::span<GeneratedCode> generated) {
  const auto is_chosen = [&](const Process& process) {
    const auto is_in_name = [&](const std::string& part) { return contains(process.name, part); };
    return !options.chooses_processes() ||
           std::ranges::count(options.only_pids, process.pid) != 0 ||
           std::ranges::any_of(options.only_names, is_in_name);
  };
  if (options.main_thread_only) note_other_threads(profile);
  remove_threads(profile, [&](const Thread& thread) {
    return !thread.is_cpu_track && (!is_chosen(profile.processes[thread.process]) ||
                                    (options.main_thread_only && !thread.is_main));
  });
  if (options.fold_recursive_prefix) fold_recursive_prefix(profile);
  if (!options.reuse_threads) return;
  const TrackPids track_pids = reuse_tracks(profile);
  for (GeneratedCode& code : generated) {
    const auto track = track_pids.find({code.pid, code.process_name});
    if (track != track_pids.end()) code.pid = track->second;
  }
}

}  // namespace sonde
