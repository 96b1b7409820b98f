#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/address.h"
#include "base/diagnostics.h"
#include "base/file.h"
#include "base/hash_map.h"
#include "base/time_budget.h"
#include "os/procfs.h"
#include "source/proc/blocked_call.h"
#include "source/proc/descriptor_names.h"
#include "source/proc/observations.h"

namespace sonde {

// Opens /proc/TID/syscall.
UniqueFd open_call_file(int32_t tid);

using ReadRuntimeFrames = std::function<std::string(int32_t pid, int32_t tid)>;

// The clock, and all that is read of a thread.
struct ThreadProbes {
  std::function<int64_t()> now_ns = monotonic_now_ns;
  std::function<decltype(open_call_file)> open_call = open_call_file;
  std::function<decltype(read_process_memory)> read_memory = read_process_memory;
  std::function<decltype(classify_call)> classify = classify_call;
  std::function<decltype(read_descriptor_link)> read_link = read_descriptor_link;
  ReadRuntimeFrames read_runtime_frames;  // may be empty
};

// Reads the stacks of threads that sleep, without stopping or waking them, and needing no
// privilege. Copying a stack at every switch would make some programs several times slower. This
// looks only now and then, so it sees every long wait and a sample of the short ones.
class BlockedThreadWatcher {
 public:
  BlockedThreadWatcher(Arch arch, Observations& observations, Diagnostics& diagnostics,
                       ThreadProbes probes = {})
      : arch_(arch),
        observations_(observations),
        diagnostics_(diagnostics),
        probes_(std::move(probes)) {}

  // These need not come in order across CPUs.
  void on_switch(int32_t pid, int32_t tid, int64_t time_ns, bool goes_to_sleep);
  void on_exit(int32_t tid) { threads_.erase(tid); }

  void look();
  // For when a process turns out to have an interpreter. Its threads may have been read before.
  void look_again_at(int32_t pid);
  // Whether it should look again soon, even if no thread switches.
  bool is_busy() const { return !queue_.empty() || !lock_waiters_.empty(); }

 private:
  struct Watched {
    int32_t pid = 0;
    int64_t last_switch_ns = -1;
    int64_t last_wait_ns = INT64_MAX;
    uint64_t last_sp = 0;  // in a short wait
    // The times of copies of its fleeting waits, until the switch records have caught up with them.
    std::vector<Range<int64_t>> unjudged_copies_ns;
    int64_t tried_count = 0;   // of such copies
    int64_t fitted_count = 0;  // of fleeting waits within which a copy lay
    bool is_asleep = false;
    bool is_queued = false;

    void judge_copies(int64_t woken_ns);
    bool lacks_fitted_copies() const;
  };
  struct LockWaiter {
    int32_t pid;
    int32_t tid;
    int64_t asleep_since_ns;
    uint64_t holder_address;
    int32_t holder_tid = 0;
  };

  // A thread that wakes tears the copy. The switch records will show whether it slept throughout.
  struct Sighting {
    BlockedCall call;
    size_t stack_bytes;  // in `buffer_`
    int64_t start_ns;
    int64_t end_ns;
  };

  void enqueue(int32_t tid, Watched& thread);
  // False if the wait was too young to be worth reading an interpreter's frames.
  bool look_at(int32_t tid, Watched& thread);
  std::optional<Sighting> see_long_wait(const UniqueFd& file, int32_t tid);
  std::optional<Sighting> see_short_wait(const UniqueFd& file, int32_t tid, uint64_t& sp);
  void read_target(const UniqueFd& file, int32_t pid, int32_t tid);
  bool joins_crowd(int32_t tid, const Watched& thread, const BlockedCall& call);
  void read_holder(LockWaiter& waiter);

  Arch arch_;
  Observations& observations_;
  Diagnostics& diagnostics_;
  ThreadProbes probes_;
  HashMap<int32_t, Watched> threads_;
  std::deque<int32_t> queue_;  // longest asleep first
  std::vector<LockWaiter> lock_waiters_;
  // By a process and a futex in it: a thread, and since when it has slept.
  HashMap<std::pair<int32_t, uint64_t>, std::pair<int32_t, int64_t>> latest_sleepers_;
  std::vector<uint8_t> buffer_;
  DescriptorNames descriptor_names_;
  TimeBudget budget_{10, 100 * kNsPerMs};
  TimeBudget short_wait_budget_{0.25, 16 * kNsPerMs};  // a part of `budget_`
};

}  // namespace sonde
