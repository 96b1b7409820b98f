#include "ingest/stack_completer.h"

#include <algorithm>
#include <bit>

#include "ingest/cut_stack.h"

namespace sonde {
namespace {

constexpr size_t kMostLiveFrames = 1 << 20;
constexpr int64_t kWidestReadsNs = 500 * kNsPerMs;

// Frames are outermost first, so their places fall. Null if none is at `sp`.
const PlacedFrame* frame_at(std::span<const PlacedFrame> frames, uint64_t sp) {
  const auto found = std::ranges::lower_bound(frames, sp, std::greater(), &PlacedFrame::sp);
  return found != frames.end() && found->sp == sp ? &*found : nullptr;
}

}  // namespace

void StackCompleter::prepare(const ThreadState& thread) {
  ThreadEvidence& evidence = threads_[thread.id];
  if (std::exchange(evidence.has_cut_stack, true)) return;
  evidence.last_stack.clear();  // it may be long ago
  if (!thread.memo.root) learn(evidence, thread.memo.entries);
}

void StackCompleter::on_whole_stack(const ThreadState& thread) {
  ThreadEvidence& evidence = threads_[thread.id];
  if (evidence.has_cut_stack || is_worth_learning_early(profile_.threads[thread.id])) {
    learn(evidence, thread.memo.entries);
  }
}

void StackCompleter::on_thread_end(ThreadId thread) {
  const auto entry = threads_.find(thread);
  if (entry == threads_.end()) return;
  entry->second.live_stacks.clear();
  entry->second.last_stack = {};
  if (!entry->second.has_cut_stack) threads_.erase(entry);
}

void StackCompleter::learn(ThreadEvidence& evidence, std::span<const PlacedFrame> frames) {
  const std::vector<PlacedFrame>& last = evidence.last_stack;
  const auto is_same = [](const PlacedFrame& one, const PlacedFrame& other) {
    return one.stack == other.stack && one.sp == other.sp;
  };
  const auto known = std::span(last).first(std::min(last.size(), evidence.whole_frame_count));
  for (auto frame = std::ranges::mismatch(frames, known, is_same).in1; frame != frames.end();
       ++frame) {
    const StackId callers = profile_.stacks[frame->stack].caller;
    Callers& seen =
        evidence.callers.try_emplace({frame->sp, frame->address}, Callers{callers}).first->second;
    seen.is_contested |= seen.stack != callers;
  }
  evidence.last_stack.assign(frames.begin(), frames.end());
  evidence.start_up.assign(frames.begin(), frames.begin() + std::min<size_t>(frames.size(), 3));
  evidence.whole_frame_count = frames.size();
}

void StackCompleter::follow_earlier_stack(ThreadEvidence& evidence, const ThreadState& thread,
                                          Proposal& proposal) {
  const std::vector<PlacedFrame>& cut = thread.memo.entries;
  std::vector<PlacedFrame>& last = evidence.last_stack;
  const PlacedFrame* junction = frame_at(last, cut[0].sp);
  if (!junction || junction->address != cut[0].address || junction == last.data()) {
    return last.clear();
  }
  const size_t kept_count = junction - last.data();
  evidence.whole_frame_count = std::min(evidence.whole_frame_count, kept_count + 1);
  const PlacedFrame& vouching = last[evidence.whole_frame_count - 1];
  proposal.vouching_junction = {vouching.sp, vouching.address};

  size_t at = kept_count;
  auto frame = cut.begin();
  for (; frame != cut.end() && at < last.size() && last[at].address == frame->address; ++frame) {
    last[at++].sp = frame->sp;
  }
  // A thread that is far from where it was may well have come by another way.
  if ((at - kept_count) * 4 < cut.size() * 3) return last.clear();
  proposal.earlier_callers = profile_.stacks[last[kept_count].stack].caller;
  for (last.resize(at); frame != cut.end(); ++frame) {
    const StackId stack = index_.intern(last.back().stack, profile_.stacks[frame->stack].frame);
    last.push_back({frame->address, frame->sp, stack});
  }
}

void StackCompleter::on_cut_stack(ThreadState& thread, const Cursor& junction, int64_t time_ns) {
  ThreadEvidence& evidence = threads_[thread.id];
  const PlacedFrame& outermost = thread.memo.entries[0];
  Proposal proposal;
  follow_earlier_stack(evidence, thread, proposal);
  if (live_stacks_ && live_stacks_->is_allowed()) {
    const auto [entry, is_new] =
        evidence.trials_by_function.try_emplace(outermost.address, evidence.trials.size());
    if (is_new) evidence.trials.emplace_back();
    proposal.trials = entry->second;
    const int64_t clock_ns = time_ns + profile_.recording.start_clock_ns;
    if (evidence.live_stacks.empty() || evidence.live_stacks.back().start_ns < clock_ns) {
      read_live_stack(evidence, thread, outermost.sp);
    }
    proposal.live_callers = callers_between_reads(evidence, thread, junction, clock_ns, proposal);
  }
  if (!proposal.live_callers && !proposal.earlier_callers) return;
  const auto [known, is_new] =
      evidence.proposal_indexes.try_emplace(proposal, evidence.proposals.size());
  if (is_new) evidence.proposals.push_back(proposal);
  evidence.samples_and_proposals.push_back(
      {profile_.threads[thread.id].samples.size(), known->second});
}

void StackCompleter::read_live_stack(ThreadEvidence& evidence, const ThreadState& thread,
                                     uint64_t sp) {
  constexpr size_t kMostLiveStacks = 6;
  if (thread.has_ended) return;
  std::optional<StackCopy> copy =
      live_stacks_->read(thread.process->pid, profile_.threads[thread.id].tid, sp);
  if (!copy) return;
  std::vector<LiveStack>& reads = evidence.live_stacks;
  if (reads.size() == kMostLiveStacks) reads.erase(reads.begin());
  reads.push_back({std::move(*copy)});
}

StackId StackCompleter::callers_between_reads(ThreadEvidence& evidence, ThreadState& thread,
                                              const Cursor& junction, int64_t time_ns,
                                              Proposal& proposal) {
  Trials& trials = evidence.trials[proposal.trials];
  std::vector<LiveStack>& reads = evidence.live_stacks;
  const auto after = std::ranges::lower_bound(reads, time_ns, {}, &LiveStack::start_ns);
  if (after == reads.begin() || after == reads.end() ||
      after->end_ns - after[-1].start_ns > kWidestReadsNs) {
    return {};
  }
  const auto callers_at = [&](LiveStack& live) {
    return callers_in(live, junction, *thread.process);
  };
  const StackId later = callers_at(*after);
  const StackId earlier = later ? callers_at(after[-1]) : StackId();
  if (!earlier) return {};
  if (earlier != later) proposal.earlier_callers = {};
  const auto width_since = [&](const LiveStack& first) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(after->end_ns - first.start_ns));
  };
  proposal.gap_ns = width_since(after[-1]);
  const bool is_new_read =
      std::exchange(evidence.last_tried_ns, after->start_ns) != after->start_ns;
  if (earlier != later && trials.changes_ns.end != after->start_ns) {
    if (trials.change_count++ == 0) trials.changes_ns.begin = after->start_ns;
    trials.changes_ns.end = after->start_ns;
  }
  if (is_new_read && after - reads.begin() >= 2 && callers_at(after[-2]) == later) {
    Trials::Tally& tally = trials.by_width_ns[width_since(after[-2])];
    ++tally.count;
    if (earlier != later) ++tally.hidden_changes;
  }
  // A read that was under way at the time of the sample may show what came after it.
  const bool is_enclosed =
      after[-1].end_ns <= time_ns || (after - reads.begin() >= 2 && callers_at(after[-2]) == later);
  return earlier == later && is_enclosed ? later : StackId();
}

// None unless the walk from `cursor` reaches the root.
StackId StackCompleter::callers_in(LiveStack& live, Cursor cursor, ProcessState& process) {
  constexpr size_t kFramesAtOnce = 32;
  std::vector<PlacedFrame>& known = live.known_frames;
  const StackMemory memory{live.lowest_address, live.bytes};
  frames_.clear();
  size_t kept_count = 0;
  for (WalkEnd end = WalkEnd::kTooManyFrames; end != WalkEnd::kRoot && kept_count == 0;) {
    const size_t start = frames_.size();
    if (end != WalkEnd::kTooManyFrames || start > kMostLiveFrames) return {};
    frames_.resize(start + kFramesAtOnce);
    const Walk walk =
        unwinder_.walk_on(cursor, memory, process.code, std::span(frames_).subspan(start));
    frames_.resize(start + walk.frame_count);
    end = walk.end;
    const PlacedFrame* met = frame_at(known, frames_.back().sp);
    if (met && met->address == frames_.back().address) {
      kept_count = met - known.data() + 1;
      frames_.pop_back();
    }
  }
  known.resize(kept_count);
  std::ranges::reverse(frames_);
  for (const UnwoundFrame& frame : frames_) {
    const FrameId id =
        modules_.user_frame(frame.address, static_cast<const Mapping*>(frame.region), process);
    known.push_back({frame.address, frame.sp,
                     index_.intern(known.empty() ? StackId() : known.back().stack, id)});
  }
  return profile_.stacks[known.back().stack].caller;
}

StackId StackCompleter::start_up_stack_at(ThreadId thread, RuntimeAddress address) {
  const std::vector<PlacedFrame>& frames = threads_[thread].start_up;
  const auto found = std::ranges::find(frames, address, &PlacedFrame::address);
  return found != frames.end() ? found->stack : StackId();
}

bool StackCompleter::Trials::is_steady_for(int64_t gap_ns) const {
  constexpr int64_t kTrialsPerHiddenChange = 200;
  constexpr int64_t kFewestTrialsAfterChange = 8;
  // Turns that are shorter than the gaps look like few and long ones, but leave few steady reads.
  constexpr int64_t kFewestTrialsPerChange = 4;
  // When sonde is held up, a whole turn of another caller can fit between two reads. The mean of
  // a few turns says little about the shortest.
  constexpr int64_t kWidestReadsAfterChangeNs = 100 * kNsPerMs;
  const bool could_hide_turn =
      (change_count > 0 && gap_ns > kWidestReadsAfterChangeNs) ||
      (change_count > 1 && gap_ns > (changes_ns.end - changes_ns.begin) / (change_count - 1));
  // Reads pause while the stack is shallow. What hid in such a pause says nothing against closer
  // reads, if there were enough of those to go by.
  Tally sum;
  for (const auto& [width_ns, tally] : by_width_ns) {
    if (width_ns > 2 * gap_ns && sum.count >= kTrialsPerHiddenChange / 2) break;
    sum = {sum.count + tally.count, sum.hidden_changes + tally.hidden_changes};
  }
  return !could_hide_turn && sum.hidden_changes * kTrialsPerHiddenChange <= sum.count &&
         (change_count == 0 || sum.count >= kFewestTrialsAfterChange) &&
         sum.count >= kFewestTrialsPerChange * change_count;
}

void StackCompleter::finish() {
  for (auto& [id, evidence] : threads_) {
    std::pair<StackId, StackId> last_parts;
    StackId last_stack;
    const bool reads_agree = std::ranges::none_of(evidence.proposals, &Proposal::is_contradictory);
    for (size_t i = 0; i < evidence.samples_and_proposals.size(); ++i) {
      const auto [sample_index, proposal_index] = evidence.samples_and_proposals[i];
      const Proposal& proposal = evidence.proposals[proposal_index];
      StackId callers;
      if (proposal.live_callers) {
        const Trials& trials = evidence.trials[proposal.trials];
        if (trials.is_steady_for(proposal.gap_ns)) callers = proposal.live_callers;
      } else if (reads_agree && !evidence.callers[proposal.vouching_junction].is_contested) {
        callers = proposal.earlier_callers;
      }
      if (!callers) continue;
      StackId& stack = profile_.threads[id].samples.stack_at(sample_index);
      if (std::exchange(last_parts, {callers, stack}) != std::pair(callers, stack)) {
        last_stack = with_callers(stack, callers, profile_, index_);
      }
      stack = last_stack;
      ++profile_.recording.completed_stacks;
    }
  }
}

}  // namespace sonde
