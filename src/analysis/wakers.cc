#include "analysis/wakers.h"

#include <algorithm>

namespace sonde {

size_t span_before(const Thread& thread, int64_t time_ns) {
  const auto after = std::ranges::lower_bound(thread.spans, time_ns, {}, &StateSpan::start_ns);
  return after == thread.spans.begin() ? thread.spans.size() : after - thread.spans.begin() - 1;
}

const StateSpan* run_just_before(const Thread& thread, int64_t time_ns, int64_t within_ns) {
  for (size_t index = span_before(thread, time_ns); index < thread.spans.size(); --index) {
    if (thread.spans[index].state == RunState::kRunning) return &thread.spans[index];
    if (thread.spans[index].start_ns < time_ns - within_ns) break;
  }
  return nullptr;
}

// A process older than the recording has its program from /proc, although no exec was seen.
bool is_forked_worker(const Profile& profile, const Process& process) {
  if (!process.parent || process.replaced_parent) return false;
  return process.program.empty() || (process.lifetime.start_ns == 0 &&
                                     process.program == profile.processes[process.parent].program);
}

Relatives::Relatives(const Profile& profile)
    : founders_(profile.threads.size()), families_(profile.processes.size()) {
  Table<ProcessId, ProcessId> founders(profile.processes.size());
  for (const ProcessId id : profile.processes.ids()) {
    const Process& process = profile.processes[id];
    founders[id] =
        is_forked_worker(profile, process) && process.parent < id ? founders[process.parent] : id;
  }
  for (const ThreadId id : profile.threads.ids()) {
    founders_[id] = founders[profile.threads[id].process];
    families_[founders_[id]].push_back(id);
  }
}

}  // namespace sonde
