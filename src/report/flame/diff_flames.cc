#include "report/flame/diff_flames.h"

#include <fmt/format.h>

#include <cmath>

#include "report/recording_text.h"
#include "report/units.h"

namespace sonde {

FlameGraph make_diff_flame_graph(const DiffReport& report) {
  const Diff& diff = *report.diff;
  FlameGraph graph{
      fmt::format("{}: what changed", weight_title(report.sides[1].profile(), diff.weight)),
      fmt::format("from {} to {}", report.sides[0].file(), report.sides[1].file()),
      [weight = diff.weight](int64_t value) { return format_weight(weight, value); }};
  Table<CallId, size_t> positions(diff.node_totals.size());
  for (const CallId id : diff.node_totals.ids()) {
    const JointTree::Node& node = diff.tree.nodes()[id];
    const Change& change = diff.node_totals[id];
    if (node.parent && change.before + change.after == 0) continue;
    positions[id] = graph.nodes.size();
    graph.nodes.push_back({.name = diff.tree.names()[node.name].text,
                           .parent = node.parent ? positions[node.parent] : 0,
                           .total = std::llround(change.after),
                           .before = std::llround(change.before),
                           .is_within_noise = change.is_within_noise()});
  }
  return graph;
}

}  // namespace sonde
