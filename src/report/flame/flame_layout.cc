#include "report/flame/flame_layout.h"

#include <algorithm>

namespace sonde {
namespace {

constexpr size_t kMostFlameBoxes = 10'000;
constexpr int64_t kNarrowestFlamePart = 20'000;  // of the whole; only zooming shows such a box
constexpr size_t kMostOuterFlameRows = 80;
constexpr size_t kMostInnerFlameRows = 40;

// Of equally wide boxes the earlier are kept, so no box loses its caller.
void keep_widest_boxes(FlameLayout& layout) {
  if (layout.boxes.size() <= kMostFlameBoxes) return;
  std::vector<int64_t> widths;
  for (const FlameBox& box : layout.boxes) widths.push_back(box.width);
  std::ranges::sort(widths, std::greater());
  widths.resize(kMostFlameBoxes);
  auto ties_left = std::ranges::count(widths, widths.back());
  layout.narrow_count += layout.boxes.size() - kMostFlameBoxes;
  for (const FlameBox& box : std::exchange(layout.boxes, {})) {
    if (box.width > widths.back() || (box.width == widths.back() && ties_left-- > 0)) {
      layout.boxes.push_back(box);
    }
  }
}

}  // namespace

FlameLayout lay_out_flames(const FlameGraph& graph, std::span<const int64_t> widths) {
  FlameLayout layout;
  if (widths.empty() || widths[0] <= 0) return layout;
  HashMap<size_t, std::vector<size_t>> children;
  std::vector<size_t> rows_beneath(widths.size());
  for (size_t node = widths.size(); --node > 0;) {
    if (widths[node] <= widths[0] / kNarrowestFlamePart) {
      layout.narrow_count += widths[node] > 0 ? 1 : 0;
      continue;
    }
    const size_t parent = graph.nodes[node].parent;
    children[parent].push_back(node);
    rows_beneath[parent] = std::max(rows_beneath[parent], rows_beneath[node] + 1);
  }

  // Each box, and whether its caller is an elision that can absorb the box.
  std::vector<std::pair<FlameBox, bool>> pending{{{.width = widths[0]}, false}};
  while (!pending.empty()) {
    auto [box, is_under_elision] = pending.back();
    pending.pop_back();
    box.is_elision = box.row >= kMostOuterFlameRows && rows_beneath[box.node] > kMostInnerFlameRows;
    const bool is_drawn = !(box.is_elision && is_under_elision);
    if (is_drawn) layout.boxes.push_back(box);
    std::vector<size_t>& callees = children[box.node];
    std::ranges::sort(callees, {}, [&](size_t node) {
      return std::tuple(-widths[node], std::string_view(graph.nodes[node].name), node);
    });
    int64_t left = box.left;
    for (const size_t node : callees) {
      const int64_t width = std::min(widths[node], box.left + box.width - left);
      pending.push_back({{node, box.row + (is_drawn ? 1 : 0), left, width}, box.is_elision});
      left += width;
    }
    std::reverse(pending.end() - std::ssize(callees), pending.end());
  }
  keep_widest_boxes(layout);
  layout.row_count = std::ranges::max(layout.boxes, {}, &FlameBox::row).row + 1;
  return layout;
}

}  // namespace sonde
