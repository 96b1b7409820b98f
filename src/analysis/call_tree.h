#pragma once

#include <span>
#include <vector>

#include "analysis/call_tree_builder.h"
#include "analysis/selection.h"

namespace sonde {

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
