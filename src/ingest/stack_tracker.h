#pragma once

#include "ingest/module_tracker.h"
#include "ingest/runtime_frames.h"
#include "ingest/signal_stack_joiner.h"
#include "ingest/stack_completer.h"

namespace sonde {

// Turns a sample's registers and stack, or its callchains, into a stack of the profile.
class StackTracker {
 public:
  StackTracker(Profile& profile, ModuleTracker& modules, const SourceInfo& source);

  // For the sample that is about to be added to `thread`.
  StackId stack_of(const SampleEvent& sample, ThreadState& thread, int64_t time_ns);
  // For a source that has unwound the stack itself.
  StackId add_frame(StackId caller, RuntimeAddress instruction, ProcessState& process);
  FrameId runtime_frame(std::string_view entry);
  StackId truncated_root();
  void on_thread_end(ThreadId thread);
  StackIndex& index() { return index_; }
  void finish();

 private:
  StackId label_stack(StackId& known, std::string_view label);
  StackId unwound_stack(const SampleEvent& sample, ThreadState& thread, int64_t time_ns);
  bool has_changed_stacks(const UnwoundFrame& frame);
  // None unless `runtime_frames` has any.
  StackId mixed_stack(std::string_view runtime_frames, std::span<const UnwoundFrame> frames,
                      WalkEnd end, ProcessState& process);
  StackId cut_stack(const SampleEvent& sample, size_t frame_count, ThreadState& thread,
                    int64_t time_ns);
  StackId callers_by_frame_pointers(const SampleEvent& sample, size_t frame_count,
                                    const Cursor& junction, ThreadState& thread);
  StackId chained_stack(const SampleEvent& sample, ThreadState& thread);
  StackId intern_user_frames(std::span<const UnwoundFrame> frames, bool is_whole,
                             ThreadState& thread);

  Profile& profile_;
  ModuleTracker& modules_;
  StackIndex index_;
  Unwinder unwinder_;
  SignalStackJoiner signal_stacks_;
  StackCompleter completer_;
  RuntimeFrames runtime_frames_;
  const bool is_live_;
  const bool has_live_stacks_;
  std::vector<UnwoundFrame> frames_;
  StackId truncated_root_;
  StackId unseen_root_;
  StackId kernel_root_;
  bool has_unchecked_stacks_ = false;
};

}  // namespace sonde
