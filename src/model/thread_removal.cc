#include "model/thread_removal.h"

namespace sonde {

void renumber_threads(Profile& profile, const Table<ThreadId, ThreadId>& new_ids) {
  for (Thread& thread : profile.threads) {
    for (StateSpan& span : thread.spans) {
      if (span.waker) span.waker = new_ids[span.waker];
    }
    for (HolderSighting& sighting : thread.holders) sighting.holder = new_ids[sighting.holder];
    std::erase_if(thread.holders, [](const HolderSighting& sighting) { return !sighting.holder; });
  }
}

void remove_threads(Profile& profile, const std::function<bool(const Thread&)>& is_unwanted) {
  Table<ThreadId, Thread> threads;
  Table<ThreadId, ThreadId> new_thread_ids;
  std::vector<bool> is_used(profile.processes.size());
  for (Thread& thread : profile.threads) {
    const bool stays = !is_unwanted(thread);
    if (stays) is_used[thread.process.index()] = true;
    new_thread_ids.add(stays ? threads.add(std::move(thread)) : ThreadId());
  }
  Table<ProcessId, Process> processes;
  Table<ProcessId, ProcessId> new_ids;
  for (const ProcessId id : profile.processes.ids()) {
    Process& process = profile.processes[id];
    if (process.parent) {
      process.replaced_parent &= is_used[process.parent.index()];
      process.parent = new_ids[process.parent];
    }
    // The children of one that goes are handed to its parent.
    new_ids.add(is_used[id.index()] ? processes.add(process) : process.parent);
  }
  for (Thread& thread : threads) thread.process = new_ids[thread.process];
  profile.threads = std::move(threads);
  profile.processes = std::move(processes);
  renumber_threads(profile, new_thread_ids);
}

}  // namespace sonde
