#include "ingest/stack_tracker.h"

namespace sonde {
namespace {

// A record has less than 64 KiB, and a frame takes at least 8 bytes of it.
constexpr size_t kMostFrames = 8192;

// Every entry but the first is a return address.
RuntimeAddress instruction_in_chain(std::span<const uint64_t> chain, size_t index) {
  return {index == 0 ? chain[0] : chain[index] - 1};
}

}  // namespace

StackTracker::StackTracker(Profile& profile, ModuleTracker& modules, Arch arch)
    : profile_(profile),
      modules_(modules),
      index_(profile.stacks),
      unwinder_(arch),
      frames_(kMostFrames) {}

StackId StackTracker::stack_of(const SampleEvent& sample, ThreadState& thread) {
  StackId stack =
      sample.user_registers ? unwound_stack(sample, thread) : chained_stack(sample, thread);
  for (size_t i = sample.kernel_chain.size(); i-- > 0;) {
    stack =
        index_.intern(stack, modules_.kernel_frame(instruction_in_chain(sample.kernel_chain, i)));
  }
  return stack;
}

StackId StackTracker::unwound_stack(const SampleEvent& sample, ThreadState& thread) {
  const Walk walk =
      unwinder_.walk(*sample.user_registers, sample.user_stack, thread.process->code, frames_);
  const auto frames = std::span(frames_).first(walk.frame_count);
  // Inside exec, the registers are still those of a program that is gone. Inside exit, so is the
  // stack. Neither has a caller in user space.
  if (!sample.kernel_chain.empty() &&
      (frames.empty() || !frames[0].region || (thread.has_ended && sample.user_stack.empty()))) {
    return {};
  }
  const StackId stack = intern_user_frames(frames, walk.end == WalkEnd::kRoot, thread);
  if (walk.end == WalkEnd::kRoot) joiner_.learn(thread.id, frames, stack, profile_);
  if (walk.end == WalkEnd::kOtherStack && sample.is_kept) {
    joiner_.join_later(thread.id, frames.back(), profile_);
  }
  return stack;
}

StackId StackTracker::chained_stack(const SampleEvent& sample, ThreadState& thread) {
  const size_t count = std::min(sample.user_chain.size(), frames_.size());
  for (size_t i = 0; i < count; ++i) {
    const RuntimeAddress address = instruction_in_chain(sample.user_chain, i);
    frames_[i] = {address, thread.process->code.find(address)};
  }
  has_unchecked_stacks_ |= !sample.has_callers || (count != 0 && !sample.user_chain_is_cut);
  return intern_user_frames(std::span(frames_).first(count), !sample.user_chain_is_cut, thread);
}

StackId StackTracker::truncated_root() {
  if (!truncated_root_) {
    truncated_root_ = index_.intern({}, add_label_frame(profile_, kTruncatedName));
  }
  return truncated_root_;
}

StackId StackTracker::add_frame(StackId caller, RuntimeAddress instruction, ProcessState& process) {
  return index_.intern(caller,
                       modules_.user_frame(instruction, process.code.find(instruction), process));
}

StackId StackTracker::intern_user_frames(std::span<const UnwoundFrame> frames, bool is_whole,
                                         ThreadState& thread) {
  ProcessState& process = *thread.process;
  StackMemo& memo = thread.memo;
  StackId stack = is_whole ? StackId() : truncated_root();
  if (memo.root != stack || memo.code_version != process.code.version()) {
    memo.entries.clear();
    memo.root = stack;
    memo.code_version = process.code.version();
  }

  auto frame = frames.rbegin();
  size_t shared = 0;
  for (; frame != frames.rend() && shared < memo.entries.size() &&
         memo.entries[shared].address == frame->address;
       ++frame) {
    stack = memo.entries[shared++].stack;
  }
  memo.entries.resize(shared);
  for (; frame != frames.rend(); ++frame) {
    const auto* mapping = static_cast<const Mapping*>(frame->region);
    stack = index_.intern(stack, modules_.user_frame(frame->address, mapping, process));
    memo.entries.push_back({frame->address, stack});
  }
  return stack;
}

void StackTracker::finish() {
  joiner_.finish(profile_, index_);
  profile_.recording.truncation_is_known = !has_unchecked_stacks_;
}

}  // namespace sonde
