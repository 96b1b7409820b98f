#pragma once

#include <span>
#include <vector>

#include "model/stack_index.h"
#include "unwind/unwinder.h"

namespace sonde {

// A signal handler with a stack of its own is sampled without the stack that it interrupted. That
// is known from the thread's other samples, if they show the interrupted function at the same
// depth of the stack, and always under the same functions.
class SignalStackJoiner {
 public:
  // `frames` are innermost first. `stack` is theirs, with nothing inside them.
  void learn(ThreadId thread, std::span<const UnwoundFrame> frames, StackId stack,
             const Profile& profile);
  // For the sample that is about to be added to `thread`.
  void join_later(ThreadId thread, const UnwoundFrame& interrupted, const Profile& profile);
  void on_thread_end(ThreadId thread);
  // Replaces the "[truncated]" of each sample that can be joined.
  void finish(Profile& profile, StackIndex& index) const;

 private:
  using Activation = std::pair<uint64_t, RuntimeAddress>;  // its CFA and its function
  struct Callers {
    StackId stack;
    size_t functions_hash = 0;
    bool is_ambiguous = false;
  };
  struct Waiting {
    ThreadId thread;
    size_t sample_index;
    Activation interrupted;
  };

  HashMap<ThreadId, HashMap<Activation, Callers>> callers_;
  HashSet<ThreadId> threads_in_need_;
  std::vector<Waiting> waiting_;
};

}  // namespace sonde
