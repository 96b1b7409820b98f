#include "ingest/stack_tracker.h"

#include "ingest/cut_stack.h"
#include "ingest/jit_unwind_tables.h"

namespace sonde {
namespace {

// Enough for a record, which has less than 64 KiB.
constexpr size_t kUsualMostFrames = 8192;

// Every entry but the first is a return address.
RuntimeAddress instruction_in_chain(std::span<const uint64_t> chain, size_t index) {
  return {index == 0 ? chain[0] : chain[index] - 1};
}

}  // namespace

StackTracker::StackTracker(Profile& profile, ModuleTracker& modules, const SourceInfo& source)
    : profile_(profile),
      modules_(modules),
      index_(profile.stacks),
      unwinder_(arch_from_name(source.arch_name)),
      completer_(profile, modules, index_, unwinder_, source.live_stacks.get()),
      runtime_frames_(modules),
      is_live_(source.where == RecordedWhere::kLive),
      has_live_stacks_(source.live_stacks != nullptr),
      frames_(kUsualMostFrames) {}

StackId StackTracker::stack_of(const SampleEvent& sample, ThreadState& thread, int64_t time_ns) {
  if (sample.stackless == Stackless::kUnseen) return label_stack(unseen_root_, kUnseenName);
  if (sample.stackless == Stackless::kInKernel) return label_stack(kernel_root_, kInKernelName);
  if (sample.named_stack) {
    has_unchecked_stacks_ = true;
    return StackId(*sample.named_stack);
  }
  StackId stack = sample.user_registers ? unwound_stack(sample, thread, time_ns)
                                        : chained_stack(sample, thread);
  for (size_t i = sample.kernel_chain.size(); i-- > 0;) {
    stack =
        index_.intern(stack, modules_.kernel_frame(instruction_in_chain(sample.kernel_chain, i)));
  }
  return stack;
}

StackId StackTracker::unwound_stack(const SampleEvent& sample, ThreadState& thread,
                                    int64_t time_ns) {
  if (const auto& tables = thread.process->code.jit_tables()) {
    tables->advance_to(saturating_sum(profile_.recording.start_clock_ns, time_ns));
  }
  // In an import no cache has the stack, and the walk would wait for one line after another.
  for (size_t at = 0; at < std::min(sample.user_stack.size(), 4 * kKiB); at += 64) {
    __builtin_prefetch(&sample.user_stack[at]);
  }
  // A frame takes at least 8 bytes.
  frames_.resize(std::max(frames_.size(), sample.user_stack.size() / 8));
  const Walk walk =
      unwinder_.walk(*sample.user_registers, sample.user_stack, thread.process->code, frames_);
  const auto frames = std::span(frames_).first(walk.frame_count);
  // Inside exec, the registers are still those of a program that is gone. Inside exit, so is the
  // stack. Neither has a caller in user space.
  if (!sample.kernel_chain.empty() &&
      (frames.empty() || !frames[0].region || (thread.has_ended && sample.user_stack.empty()))) {
    return {};
  }
  if (const StackId mixed = mixed_stack(sample.runtime_frames, frames, walk.end, *thread.process)) {
    return mixed;
  }
  if (sample.is_kept && !sample.user_stack.empty() &&
      (walk.end == WalkEnd::kStackEnded ||
       (walk.end == WalkEnd::kNoCaller && !frames.empty() && has_changed_stacks(frames.back())))) {
    return cut_stack(sample, frames.size(), thread, time_ns);
  }
  const StackId stack = intern_user_frames(frames, walk.end == WalkEnd::kRoot, thread);
  if (walk.end == WalkEnd::kRoot) {
    signal_stacks_.learn(thread.id, frames, stack, profile_);
    completer_.on_whole_stack(thread);
  }
  if (walk.end == WalkEnd::kOtherStack && sample.is_kept) {
    signal_stacks_.join_later(thread.id, frames.back(), profile_);
  }
  return stack;
}

// As Go does to run C or its own runtime. Only the frame pointer leads to the other stack.
bool StackTracker::has_changed_stacks(const UnwoundFrame& frame) {
  return frame.region && frame.function_start.value == 0 &&
         unwinder_.linkage_at(*frame.region, frame.address) == Unwinder::Linkage::kFramePointer;
}

StackId StackTracker::mixed_stack(std::string_view runtime_frames,
                                  std::span<const UnwoundFrame> frames, WalkEnd end,
                                  ProcessState& process) {
  if (runtime_frames.empty()) return {};
  const RuntimeFrames::Stack merged = runtime_frames_.merge(runtime_frames, frames, process.code);
  if (merged.frames.empty()) return {};
  StackId stack = merged.is_whole && end == WalkEnd::kRoot ? StackId() : truncated_root();
  // Where the interpreter's list is cut, the native frames further out are not its callers.
  bool has_callers = merged.is_whole;
  for (const auto& [interpreted, native] : merged.frames) {
    has_callers |= bool(interpreted);
    if (interpreted) stack = index_.intern(stack, interpreted);
    if (native && has_callers) stack = add_frame(stack, native->address, process);
  }
  return stack;
}

FrameId StackTracker::runtime_frame(std::string_view entry) {
  return runtime_frames_.frame_of_entry(entry);
}

StackId StackTracker::cut_stack(const SampleEvent& sample, size_t frame_count, ThreadState& thread,
                                int64_t time_ns) {
  const Cursor junction =
      has_live_stacks_ || sample.user_chain.size() > 1
          ? unwinder_.cursor_at(frame_count - 1, *sample.user_registers, sample.user_stack,
                                thread.process->code, frames_)
          : Cursor();
  completer_.prepare(thread);
  const StackId stack = intern_user_frames(std::span(frames_).first(frame_count), false, thread);
  const StackId callers = callers_by_frame_pointers(sample, frame_count, junction, thread);
  if (!callers) {
    completer_.on_cut_stack(thread, junction, time_ns);
    return stack;
  }
  ++profile_.recording.completed_stacks;
  return with_callers(stack, callers, profile_, index_);
}

// The kernel follows frame pointers whether or not the code keeps them. So its chain is believed
// only as far as the unwind information says that it does, and must agree with the frames we have.
StackId StackTracker::callers_by_frame_pointers(const SampleEvent& sample, size_t frame_count,
                                                const Cursor& junction, ThreadState& thread) {
  using enum Unwinder::Linkage;
  const std::span<const uint64_t> chain = sample.user_chain;
  if (chain.size() < 2) return {};
  size_t next = 1;
  for (size_t i = 0; i < frame_count; ++i) {
    const UnwoundFrame& frame = frames_[i];
    const bool is_last = i + 1 == frame_count;
    if (!frame.region || unwinder_.linkage_at(*frame.region, frame.address) != kFramePointer) {
      if (is_last || next > 1) return {};  // only the innermost functions may do without
    } else if (!is_last && (next == chain.size() ||
                            instruction_in_chain(chain, next++) != frames_[i + 1].address)) {
      return {};
    }
  }
  const unsigned fp = unwinder_.frame_pointer_number();
  if (next == 1 && junction.registers.get(fp) != sample.user_registers->get(fp)) return {};

  ProcessState& process = *thread.process;
  for (size_t end = next; end < chain.size(); ++end) {
    const RuntimeAddress address = instruction_in_chain(chain, end);
    const Mapping* mapping = process.code.find(address);
    const Unwinder::Linkage linkage = mapping ? unwinder_.linkage_at(*mapping, address) : kNone;
    if (linkage == kFramePointer) continue;
    // libc seldom keeps them, but it starts a thread in only one way.
    StackId stack = linkage == kRoot ? add_frame({}, address, process)
                                     : completer_.start_up_stack_at(thread.id, address);
    for (size_t i = end; stack && i-- > next;) {
      stack = add_frame(stack, instruction_in_chain(chain, i), process);
    }
    return stack;
  }
  return {};
}

StackId StackTracker::chained_stack(const SampleEvent& sample, ThreadState& thread) {
  const size_t count = std::min(sample.user_chain.size(), frames_.size());
  for (size_t i = 0; i < count; ++i) frames_[i] = {instruction_in_chain(sample.user_chain, i)};
  // Live, a chain only stands in for a copy that the kernel could not make, as inside exec.
  const bool is_cut = sample.callers == CallerCoverage::kCut || (is_live_ && count != 0);
  has_unchecked_stacks_ |=
      sample.callers == CallerCoverage::kNotRecorded || (count != 0 && !is_cut);
  return intern_user_frames(std::span(frames_).first(count), !is_cut, thread);
}

StackId StackTracker::truncated_root() { return label_stack(truncated_root_, kTruncatedName); }

StackId StackTracker::label_stack(StackId& known, std::string_view label) {
  if (!known) known = index_.intern({}, add_label_frame(profile_, label));
  return known;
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
    memo.entries[shared].sp = frame->sp;
    stack = memo.entries[shared++].stack;
  }
  memo.entries.resize(shared);
  for (const Mapping* mapping = nullptr; frame != frames.rend(); ++frame) {
    if (frame->region) {
      mapping = static_cast<const Mapping*>(frame->region);
    } else if (!mapping || !mapping->range.contains(frame->address)) {
      mapping = process.code.find(frame->address);
    }
    stack = index_.intern(stack, modules_.user_frame(frame->address, mapping, process));
    memo.entries.push_back({frame->address, frame->sp, stack});
  }
  return stack;
}

void StackTracker::on_thread_end(ThreadId thread) {
  signal_stacks_.on_thread_end(thread);
  completer_.on_thread_end(thread);
}

void StackTracker::finish() {
  signal_stacks_.finish(profile_, index_);
  completer_.finish();
  profile_.recording.truncation_is_known = !has_unchecked_stacks_;
}

}  // namespace sonde
