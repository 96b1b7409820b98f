#include "ingest/track_shaping.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "model/stack_index.h"

namespace sonde {
namespace {

// Moves `task` to the first of `candidates` that has ended by its start, or else to a new track.
// Returns the track, and whether it was there already.
template <class TrackId, class Task>
std::pair<TrackId, bool> take_track(Table<TrackId, Task>& tracks, std::vector<TrackId>& candidates,
                                    const Task& task) {
  for (const TrackId id : candidates) {
    std::optional<int64_t>& end_ns = tracks[id].lifetime.end_ns;
    if (end_ns && *end_ns <= task.lifetime.start_ns) {
      end_ns = task.lifetime.end_ns;
      return {id, true};
    }
  }
  candidates.push_back(tracks.add(task));
  return {candidates.back(), false};
}

// Each process takes over the oldest track of an ended process of its name, and each thread that of
// an ended thread of its name in that track's process. Both tables are in the order in which their
// tasks started.
TrackPids reuse_tracks(Profile& profile) {
  TrackPids track_pids;
  Table<ProcessId, ProcessId> track_of_process;
  std::map<std::string, std::vector<ProcessId>> process_tracks;
  for (const Process& process : std::exchange(profile.processes, {})) {
    const ProcessId track =
        take_track(profile.processes, process_tracks[process.name], process).first;
    track_of_process.add(track);
    track_pids[{process.pid, process.name}] = profile.processes[track].pid;
  }

  std::map<std::tuple<ProcessId, bool, std::string>, std::vector<ThreadId>> thread_tracks;
  const StringId marker_name = profile.strings.intern("Lifetime");
  for (Thread& thread : std::exchange(profile.threads, {})) {
    thread.process = track_of_process[thread.process];
    if (!thread.is_cpu_track) {
      const std::string text = fmt::format("{} {}", thread.is_main ? "pid" : "tid", thread.tid);
      thread.markers.push_back({marker_name, profile.strings.intern(text), thread.lifetime.start_ns,
                                thread.lifetime.end_ns.value_or(profile.recording.duration_ns)});
    }
    const auto [id, is_reused] = take_track(
        profile.threads, thread_tracks[{thread.process, thread.is_main, thread.name}], thread);
    if (!is_reused) continue;
    Thread& track = profile.threads[id];
    track.samples.insert(track.samples.end(), thread.samples.begin(), thread.samples.end());
    track.markers.insert(track.markers.end(), thread.markers.begin(), thread.markers.end());
  }
  return track_pids;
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

void remove_threads(Profile& profile, const std::function<bool(const Thread&)>& is_unwanted) {
  Table<ThreadId, Thread> threads;
  std::vector<bool> is_used(profile.processes.size());
  for (Thread& thread : profile.threads) {
    if (is_unwanted(thread)) continue;
    is_used[thread.process.index()] = true;
    threads.add(std::move(thread));
  }
  Table<ProcessId, Process> processes;
  Table<ProcessId, ProcessId> new_ids;
  for (const ProcessId id : profile.processes.ids()) {
    new_ids.add(is_used[id.index()] ? processes.add(profile.processes[id]) : ProcessId());
  }
  for (Thread& thread : threads) thread.process = new_ids[thread.process];
  profile.threads = std::move(threads);
  profile.processes = std::move(processes);
}

TrackPids shape_tracks(Profile& profile, const IngestOptions& options) {
  const auto is_chosen = [&](const Process& process) {
    const auto is_in_name = [&](const std::string& part) { return contains(process.name, part); };
    return !options.chooses_processes() ||
           std::ranges::count(options.only_pids, process.pid) != 0 ||
           std::ranges::any_of(options.only_names, is_in_name);
  };
  remove_threads(profile, [&](const Thread& thread) {
    return !thread.is_cpu_track && (!is_chosen(profile.processes[thread.process]) ||
                                    (options.main_thread_only && !thread.is_main));
  });
  if (options.fold_recursive_prefix) fold_recursive_prefix(profile);
  return options.reuse_threads ? reuse_tracks(profile) : TrackPids();
}

}  // namespace sonde
