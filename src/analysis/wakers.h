#pragma once

#include <vector>

#include "base/clock.h"
#include "model/profile.h"

// What is needed to infer who woke a thread, where the kernel has not said.

namespace sonde {

// How long before a woken thread runs its waker may have stopped running.
inline constexpr int64_t kLongestWakeUpNs = 300 * kNsPerUs;
inline constexpr size_t kMostThreadsToInferAmong = 200;

// The last span that starts before `time_ns`, or the number of spans if none does.
size_t span_before(const Thread& thread, int64_t time_ns);

// The run that the thread was in at `time_ns`, or had ended `within_ns` before. Null if none.
const StateSpan* run_just_before(const Thread& thread, int64_t time_ns, int64_t within_ns);

// Whether the process is a copy of its parent, like a PostgreSQL or nginx worker.
bool is_forked_worker(const Profile& profile, const Process& process);

// The threads that can share locks: those of a process, and of its forked workers.
class Relatives {
 public:
  explicit Relatives(const Profile& profile);
  const std::vector<ThreadId>& of(ThreadId thread) const { return families_[founders_[thread]]; }

 private:
  Table<ThreadId, ProcessId> founders_;
  Table<ProcessId, std::vector<ThreadId>> families_;
};

}  // namespace sonde
