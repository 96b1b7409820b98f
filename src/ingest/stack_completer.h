#pragma once

#include <map>

#include "event/live_stacks.h"
#include "ingest/module_tracker.h"
#include "model/stack_index.h"
#include "unwind/unwinder.h"

namespace sonde {

// Finds the callers of a stack that is deeper than its copy. The *junction* is the outermost frame
// in the copy. No evidence is from the very moment of the sample, and the thread may have left and
// come back by another caller, so each kind is checked, and a doubtful stack stays cut.
//
// - The thread's live stack, read before and after the sample. Both must lead to the same callers.
//   Whether a change can hide between two reads is judged from how often one of three differs from
//   its neighbours, and from how long the callers usually stay.
// - Without two such reads, the sample before, if it holds most of the same frames, the thread was
//   never seen to come there by other callers, and no reads have contradicted such a sample.
class StackCompleter {
 public:
  StackCompleter(Profile& profile, ModuleTracker& modules, StackIndex& index, Unwinder& unwinder,
                 LiveStacks* live_stacks)
      : profile_(profile),
        modules_(modules),
        index_(index),
        unwinder_(unwinder),
        live_stacks_(live_stacks) {}

  // The thread's memo holds the stack that is meant. Call `prepare` before a cut one goes there.
  void prepare(const ThreadState& thread);
  void on_whole_stack(const ThreadState& thread);
  // For the sample that is about to be added. `junction` is the state of the walk at its end.
  void on_cut_stack(ThreadState& thread, const Cursor& junction, int64_t time_ns);
  void on_thread_end(ThreadId thread);

  // None unless the address is among the few outermost frames of a whole stack of the thread.
  StackId start_up_stack_at(ThreadId thread, RuntimeAddress address);
  // Gives the samples their callers.
  void finish();

 private:
  using Activation = std::pair<uint64_t, RuntimeAddress>;  // a frame's place, and its instruction

  struct LiveStack : StackCopy {
    // The frames that were last found in it, outermost first. Another walk can stop at any of them.
    std::vector<PlacedFrame> known_frames;
  };
  struct Callers {
    StackId stack;
    bool is_contested = false;
  };
  struct Trials {
    struct Tally {
      int64_t count = 0;
      int64_t hidden_changes = 0;
    };
    std::map<int64_t, Tally> by_width_ns;  // from the first of three reads to the last, rounded up
    int64_t change_count = 0;
    Range<int64_t> changes_ns{};  // from the first to the last

    bool is_steady_for(int64_t gap_ns) const;
  };
  struct Proposal {
    StackId live_callers;
    StackId earlier_callers;
    uint32_t trials = 0;
    int64_t gap_ns = 0;            // between the two reads, rounded up so that proposals repeat
    Activation vouching_junction;  // where a whole stack last gave `earlier_callers`

    bool is_contradictory() const {
      return live_callers && earlier_callers && live_callers != earlier_callers;
    }
    bool operator==(const Proposal&) const = default;
    template <class Hash>
    friend Hash AbslHashValue(Hash hash, const Proposal& one) {
      return Hash::combine(std::move(hash), one.live_callers, one.earlier_callers, one.trials,
                           one.vouching_junction);
    }
  };
  struct ThreadEvidence {
    bool has_cut_stack = false;
    std::vector<PlacedFrame> last_stack;  // outermost first; empty unless it is whole or completed
    size_t whole_frame_count = 0;         // of those, how many a whole stack has shown
    std::vector<PlacedFrame> start_up;
    HashMap<Activation, Callers> callers;
    std::vector<LiveStack> live_stacks;
    int64_t last_tried_ns = 0;
    std::vector<Trials> trials;
    HashMap<RuntimeAddress, uint32_t> trials_by_function;
    // Each distinct one is kept once, since there can be a proposal for every sample of an hour.
    std::vector<Proposal> proposals;
    HashMap<Proposal, uint32_t> proposal_indexes;
    Column<std::pair<uint32_t, uint32_t>> samples_and_proposals;
  };

  void learn(ThreadEvidence& evidence, std::span<const PlacedFrame> frames);
  void follow_earlier_stack(ThreadEvidence& evidence, const ThreadState& thread,
                            Proposal& proposal);
  void read_live_stack(ThreadEvidence& evidence, const ThreadState& thread, uint64_t sp);
  StackId callers_between_reads(ThreadEvidence& evidence, ThreadState& thread,
                                const Cursor& junction, int64_t time_ns, Proposal& proposal);
  StackId callers_in(LiveStack& live, Cursor cursor, ProcessState& process);

  Profile& profile_;
  ModuleTracker& modules_;
  StackIndex& index_;
  Unwinder& unwinder_;
  LiveStacks* live_stacks_;  // may be null
  std::map<ThreadId, ThreadEvidence> threads_;
  std::vector<UnwoundFrame> frames_;
};

}  // namespace sonde
