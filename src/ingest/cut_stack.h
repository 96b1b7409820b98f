#pragma once

#include "model/stack_index.h"

namespace sonde {

// Few threads ever have a stack to complete, and learning from every whole one would slow them all.
// Until one has, some of its stacks are learnt, so that the callers that it has had are known too.
inline bool is_worth_learning_early(const Thread& thread) {
  constexpr size_t kSamplesForEach = 16;
  const size_t count = thread.samples.size();
  return count < kSamplesForEach || count % kSamplesForEach == 0;
}

// The stack `cut`, with `callers` in the place of its "[truncated]".
inline StackId with_callers(StackId cut, StackId callers, const Profile& profile,
                            StackIndex& index) {
  const std::vector<FrameId> frames = frames_outermost_first(profile, cut);
  return index.intern(callers, std::span(frames).subspan(1));
}

}  // namespace sonde
