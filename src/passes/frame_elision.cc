#include "passes/frame_elision.h"

#include "model/stack_index.h"

namespace sonde {

void elide_deep_stacks(Profile& profile) {
  constexpr uint32_t kMostWholeFrames = 2048;
  constexpr uint32_t kFramesAtEachEnd = 256;
  if (profile.stacks.size() <= kMostWholeFrames) return;
  struct Place {
    uint32_t depth = 0;
    StackId outer_end;
  };
  Table<StackId, Place> places;
  for (const StackId id : profile.stacks.ids()) {
    const StackId caller = profile.stacks[id].caller;
    const Place outer = caller ? places[caller] : Place();
    places.add({outer.depth + 1, outer.depth < kFramesAtEachEnd ? id : outer.outer_end});
  }

  StackIndex index(profile.stacks);
  FrameId label;
  HashMap<StackId, StackId> shortened;
  for_each_stack_reference(profile, [&](StackId& stack) {
    if (!stack || places[stack].depth <= kMostWholeFrames) return;
    StackId& replacement = shortened[stack];
    if (!replacement) {
      if (!label) label = add_label_frame(profile, kElidedName);
      std::vector<FrameId> inner(kFramesAtEachEnd);
      StackId at = stack;
      for (size_t i = inner.size(); i-- > 0; at = profile.stacks[at].caller) {
        inner[i] = profile.stacks[at].frame;
      }
      replacement = index.intern(index.intern(places[stack].outer_end, label), inner);
    }
    stack = replacement;
  });
}

}  // namespace sonde
