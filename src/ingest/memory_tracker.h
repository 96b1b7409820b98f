#pragma once

#include <optional>

#include "event/event.h"
#include "ingest/task_state.h"
#include "model/profile.h"

namespace sonde {

// Follows each process's resident memory. rss_stat names an address space, not a process, and often
// fires in another task: in the parent at a fork, in whoever reclaims. Its ids are reused at once.
class MemoryTracker {
 public:
  explicit MemoryTracker(Profile& profile) : profile_(profile) {}

  void on_reading(const Event& event, const MemoryEvent& reading, const ProcessState& process);
  // `stack` is that of the sample that came with it, if any. Returns the process whose memory the
  // thread turned out to share, if that is not its own.
  ProcessState* on_rss(const Event& event, const RssEvent& rss, ThreadState* thread, StackId stack);
  void on_fork(const Event& event, const ThreadState& parent, ProcessState& child);
  // A track is named after its last program, so what came before an exec is forgotten.
  void on_exec(const ProcessState& process);
  void on_space_given_up(const ProcessState& process);
  void continue_from(const MemoryTracker& earlier, const Survivors& survivors);
  void on_seal() { sealed_until_ns_ = profile_.recording.duration_ns; }
  // Forgets the peaks that were read too early to mean anything. Call once threads have their
  // states.
  void finish();

 private:
  struct Space {
    std::array<std::optional<int64_t>, 4> bytes;
    ProcessState* owner = nullptr;
  };

  void bind(uint32_t space_id, ProcessState& process, int64_t time_ns);
  MemoryBytes current(ProcessId process) const;
  void add_point(ProcessId id, int64_t time_ns, const MemoryBytes& bytes);

  Profile& profile_;
  int64_t sealed_until_ns_ = -1;
  HashMap<uint32_t, Space> spaces_;
  HashMap<ProcessId, uint32_t> space_of_process_;
  HashMap<ThreadId, uint32_t> last_unowned_space_;
  HashMap<ProcessId, int64_t> earlier_peaks_;
  HashMap<ProcessId, int64_t> last_readings_ns_;  // of those that started during the recording
};

}  // namespace sonde
