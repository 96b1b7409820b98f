#include "analysis/call_tree.h"

#include <algorithm>

namespace sonde {

CallTree::NodeId CallTree::child_of(NodeId parent, FunctionId function, bool is_inlined) {
  NodeId& child = children_[{parent, function}];
  if (!child) child = nodes_.add({function, parent, is_inlined});
  nodes_[child].is_inlined &= is_inlined;
  return child;
}

void CallTree::add_up() {
  children_ = {};
  for (size_t index = nodes_.size(); index-- > 0;) {
    Node& node = nodes_[NodeId(index)];
    node.total += node.self;
    std::ranges::sort(node.children, {},
                      [&](NodeId child) { return std::pair(-nodes_[child].total.weight, child); });
    if (!node.parent || node.total.samples == 0) continue;
    nodes_[node.parent].total += node.total;
    nodes_[node.parent].children.emplace_back(index);
  }
}

CallTree CallTree::top_down(const Profile& profile, const Selection& selection, Inlined inlined) {
  CallTree tree;
  Table<StackId, NodeId> node_of;
  for (const StackNode& stack : profile.stacks) {
    const Frame& frame = profile.frames[stack.frame];
    const NodeId parent = stack.caller ? node_of[stack.caller] : kRoot;
    const bool is_inlined = frame.inline_depth != 0;
    const bool is_hidden = is_inlined && inlined == Inlined::kInTheirCallers;
    node_of.add(is_hidden ? parent : tree.child_of(parent, frame.function, is_inlined));
  }
  selection.for_each_stack([&](StackId stack, const Amount& amount) {
    tree.nodes_[stack ? node_of[stack] : kRoot].self += amount;
  });
  tree.add_up();
  return tree;
}

CallTree CallTree::callers_of(const CallTree& callees, std::span<const FunctionId> targets) {
  CallTree tree;
  const auto add_if_target = [&](const Node& node, size_t /*depth*/) {
    if (std::ranges::count(targets, node.function) == 0) return true;
    NodeId outwards = kRoot;
    for (const Node* at = &node; at->parent; at = &callees[at->parent]) {
      outwards = tree.child_of(outwards, at->function, at->is_inlined);
    }
    tree.nodes_[outwards].self += node.total;
    return false;
  };
  callees.walk(add_if_target, [](const Node&) {});
  tree.add_up();
  return tree;
}

std::vector<FunctionTotal> total_by_function(const Profile& profile, const CallTree& tree) {
  std::vector<FunctionTotal> totals(profile.functions.size());
  Table<FunctionId, uint32_t> times_on_path(profile.functions.size());
  tree.walk(
      [&](const CallTree::Node& node, size_t /*depth*/) {
        FunctionTotal& entry = totals[node.function.index()];
        entry.function = node.function;
        entry.is_always_inlined &= node.is_inlined;
        entry.self += node.self;
        if (times_on_path[node.function]++ == 0) entry.total += node.total;
        return true;
      },
      [&](const CallTree::Node& node) { --times_on_path[node.function]; });
  std::erase_if(totals, [](const FunctionTotal& entry) { return !entry.function; });
  std::ranges::stable_sort(totals, std::greater(), [](const FunctionTotal& entry) {
    return std::pair(entry.self.weight, entry.total.weight);
  });
  return totals;
}

}  // namespace sonde
