#include "ingest/signal_stack_joiner.h"

#include "ingest/cut_stack.h"

namespace sonde {

void SignalStackJoiner::learn(ThreadId thread, std::span<const UnwoundFrame> frames, StackId stack,
                              const Profile& profile) {
  if (!threads_in_need_.contains(thread) && !is_worth_learning_early(profile.threads[thread])) {
    return;
  }
  HashMap<Activation, Callers>& known = callers_[thread];
  std::vector<StackId> callers;
  for (StackId at = stack; at; at = callers.back()) callers.push_back(profile.stacks[at].caller);

  size_t hash = 0;
  for (size_t i = frames.size(); i-- > 0;) {
    const UnwoundFrame& frame = frames[i];
    if (frame.cfa != 0) {
      Callers& seen =
          known.try_emplace({frame.cfa, frame.function_start}, Callers{callers[i], hash})
              .first->second;
      seen.is_ambiguous |= seen.functions_hash != hash;
    }
    hash = absl::Hash<std::pair<size_t, RuntimeAddress>>()({hash, frame.function_start});
  }
}

void SignalStackJoiner::join_later(ThreadId thread, const UnwoundFrame& interrupted,
                                   const Profile& profile) {
  callers_.try_emplace(thread);
  threads_in_need_.insert(thread);
  waiting_.push_back({thread,
                      profile.threads[thread].samples.size(),
                      {interrupted.cfa, interrupted.function_start}});
}

void SignalStackJoiner::on_thread_end(ThreadId thread) {
  if (!threads_in_need_.contains(thread)) callers_.erase(thread);
}

void SignalStackJoiner::finish(Profile& profile, StackIndex& index) const {
  for (const Waiting& waiting : waiting_) {
    const HashMap<Activation, Callers>& known = callers_.at(waiting.thread);
    const auto callers = known.find(waiting.interrupted);
    if (callers == known.end() || callers->second.is_ambiguous) continue;
    StackId& stack = profile.threads[waiting.thread].samples.stack_at(waiting.sample_index);
    stack = with_callers(stack, callers->second.stack, profile, index);
    ++profile.recording.completed_stacks;
  }
}

}  // namespace sonde
