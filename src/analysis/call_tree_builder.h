#pragma once

#include <vector>

#include "base/hash_map.h"
#include "model/profile.h"

namespace sonde {

enum class Inlined : bool { kAsFrames, kInTheirCallers };

using CallId = Id<struct CallTag>;
inline constexpr CallId kRootCall{0};

// Merges stacks into a tree that has one node for each path of calls. Frames with the same `Key`
// count as the same function. A `Node` starts with its key, its parent and `is_inlined`, which
// holds if all of its frames were inlined. A parent precedes its children.
template <class Key, class Node>
class CallTreeBuilder {
 public:
  // `nodes` must hold the root.
  explicit CallTreeBuilder(Table<CallId, Node>& nodes) : nodes_(nodes) {}

  CallId child_of(CallId parent, Key key, bool is_inlined = false) {
    CallId& child = children_[{parent, key}];
    if (!child) child = nodes_.add({key, parent, is_inlined});
    nodes_[child].is_inlined &= is_inlined;
    return child;
  }

  // `calls` has a row for each stack of the profile, and remembers those that were added.
  template <class KeyOfFrame>
  CallId add_stack(const Profile& profile, StackId stack, Inlined inlined,
                   Table<StackId, CallId>& calls, KeyOfFrame key_of) {
    for (; stack && !calls[stack]; stack = profile.stacks[stack].caller) pending_.push_back(stack);
    CallId call = stack ? calls[stack] : kRootCall;
    for (; !pending_.empty(); pending_.pop_back()) {
      const Frame& frame = profile.frame_of(pending_.back());
      const bool is_inlined = frame.inline_depth != 0;
      if (!is_inlined || inlined == Inlined::kAsFrames || call == kRootCall) {
        call = child_of(call, key_of(frame), is_inlined);
      }
      calls[pending_.back()] = call;
    }
    return call;
  }

 private:
  Table<CallId, Node>& nodes_;
  HashMap<std::pair<CallId, Key>, CallId> children_;
  std::vector<StackId> pending_;
};

}  // namespace sonde
