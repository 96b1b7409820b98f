#include "report/flame/flame_graphs.h"

#include <fmt/format.h>

#include <cmath>

#include "report/recording_text.h"
#include "report/units.h"

namespace sonde {
namespace {

std::string flame_subtitle(const Profile& profile, const Selection& selection) {
  const Weight& weight = selection.weight;
  std::string text =
      fmt::format("{} {}{}", format_weight(weight, selection.total.weight),
                  weight_title(profile, weight), selection.is_filtered ? " selected" : "");
  if (const int64_t duration_ns = profile.recording.duration_ns) {
    text += fmt::format(", of a recording of {}", format_duration(duration_ns));
  }
  if (const auto lost = static_cast<int64_t>(profile.diagnostics.lost())) {
    text += fmt::format(" that lost {}", format_counted(lost, "record"));
  }
  return text + ". Each function is above those that it calls.";
}

}  // namespace

FlameGraph make_flame_graph(const Profile& profile, const Selection& selection, Inlined inlined) {
  FlameGraph graph{
      recording_title(profile.recording),
      flame_subtitle(profile, selection),
      [weight = selection.weight](int64_t value) { return format_weight(weight, value); },
      {{.name = "all", .total = selection.total.weight}}};
  Table<FunctionId, Category> categories(profile.functions.size());
  for (const Frame& frame : profile.frames) categories[frame.function] = frame.category;
  std::vector<size_t> path{0};
  const auto enter = [&](const CallTree::Node& node, size_t /*depth*/) {
    graph.nodes.push_back({std::string(profile.name_of(node.function)), path.back(),
                           categories[node.function], node.total.weight});
    path.push_back(graph.nodes.size() - 1);
    return true;
  };
  const auto leave = [&](const CallTree::Node&) { path.pop_back(); };
  CallTree::top_down(profile, selection, inlined).walk(enter, leave);
  return graph;
}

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
