#include "analysis/call_tree.h"

#include <algorithm>
#include <functional>

namespace sonde {

void CallTree::add_up() {
  for (size_t index = nodes_.size(); index-- > 0;) {
    Node& node = nodes_[CallId(index)];
    node.total += node.self;
    std::ranges::sort(node.children, {},
                      [&](CallId child) { return std::pair(-nodes_[child].total.weight, child); });
    if (!node.parent || node.total.samples == 0) continue;
    nodes_[node.parent].total += node.total;
    nodes_[node.parent].children.emplace_back(index);
  }
}

CallTree CallTree::top_down(const Profile& profile, const Selection& selection, Inlined inlined) {
  CallTree tree;
  CallTreeBuilder<FunctionId, Node> builder(tree.nodes_);
  Table<StackId, CallId> node_of(profile.stacks.size());
  for (const StackId stack : profile.stacks.ids()) {
    builder.add_stack(profile, stack, inlined, node_of, std::mem_fn(&Frame::function));
  }
  selection.for_each_stack([&](StackId stack, const Amount& amount) {
    tree.nodes_[stack ? node_of[stack] : kRootCall].self += amount;
  });
  tree.add_up();
  return tree;
}

CallTree CallTree::callers_of(const CallTree& callees, std::span<const FunctionId> targets) {
  CallTree tree;
  CallTreeBuilder<FunctionId, Node> builder(tree.nodes_);
  const auto add_if_target = [&](const Node& node, size_t /*depth*/) {
    if (std::ranges::count(targets, node.function) == 0) return true;
    CallId outwards = kRootCall;
    for (const Node* at = &node; at->parent; at = &callees[at->parent]) {
      outwards = builder.child_of(outwards, at->function, at->is_inlined);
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
