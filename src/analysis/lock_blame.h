#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/wait_totals.h"

namespace sonde {

// What the threads that held locks were doing while others waited for those locks.
struct LockBlame {
  struct Cause {
    std::string thread_name;       // from `name_of_thread`
    std::optional<WaitKind> wait;  // none for CPU time
    FunctionId function;
    FunctionId caller;  // none unless all stacks share it
    bool is_caller_direct = true;
    int64_t total_ns = 0;
    int64_t inferred_ns = 0;  // the part in which only timing points to this thread
    // The longest stretch in which it kept another waiting.
    ThreadId longest_thread;
    Range<int64_t> longest_ns;
  };

  int64_t total_ns = 0;
  int64_t unexplained_ns = 0;  // neither the holder nor the waker is known
  std::vector<Cause> causes;   // longest first
};

struct WaitIndex {
  ThreadId thread;
  size_t span_index = 0;
};

// A waiter is mostly woken by another waiter, which held the lock for a moment. This follows that
// chain back to the thread that kept them all waiting.
LockBlame blame_lock_waits(const Profile& profile, std::span<const WaitIndex> waits);
LockBlame blame_lock_waits(const Profile& profile, const WaitTotal& waits);

}  // namespace sonde
