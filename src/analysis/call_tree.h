#pragma once

#include <span>
#include <vector>

#include "analysis/selection.h"
#include "base/hash_map.h"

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

// Stacks merged by function.
class CallTree {
 public:
  struct Node {
    FunctionId function;  // none at the root
    CallId parent;
    bool is_inlined = false;
    Amount self;
    Amount total;
    std::vector<CallId> children;  // heaviest first
  };

  // From the outermost frames inwards.
  static CallTree top_down(const Profile& profile, const Selection& selection, Inlined inlined);
  // From `targets` outwards, given a top-down tree. A sample counts once, from its outermost call
  // of a target, so that recursion does not hide who started it.
  static CallTree callers_of(const CallTree& callees, std::span<const FunctionId> targets);

  const Node& operator[](CallId id) const { return nodes_[id]; }

  // Depth first. `enter(node, depth)` returns whether to visit its children; `leave(node)` follows
  // only if it did. The root is not visited, and its children have depth 0.
  template <class Enter, class Leave>
  void walk(Enter enter, Leave leave) const {
    std::vector<std::pair<CallId, size_t>> path{{kRootCall, 0}};
    while (!path.empty()) {
      const Node& node = nodes_[path.back().first];
      if (path.back().second == node.children.size()) {
        path.pop_back();
        if (!path.empty()) leave(node);
      } else if (const CallId child = node.children[path.back().second++];
                 enter(nodes_[child], path.size() - 1)) {
        path.emplace_back(child, 0);
      }
    }
  }

 private:
  CallTree() { nodes_.add({}); }
  void add_up();

  Table<CallId, Node> nodes_;
};

struct FunctionTotal {
  FunctionId function;
  bool is_always_inlined = true;
  Amount self;
  Amount total;  // a sample counts once, however often the function is on its stack
};

// By self, heaviest first, from a top-down tree.
std::vector<FunctionTotal> total_by_function(const Profile& profile, const CallTree& tree);

}  // namespace sonde
