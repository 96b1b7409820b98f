#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/writer.h"
#include "model/code.h"

namespace sonde {

// What a flame graph shows, whether of one profile or of the change between two.
struct FlameGraph {
  struct Node {
    std::string name;
    size_t parent = 0;                     // an earlier node; the root's is not looked at
    Category category = Category::kOther;  // gives the colour, unless the graph is differential
    int64_t total = 0;                     // with that of its children
    std::optional<int64_t> before;         // the graph is differential if the root has this
    bool is_within_noise = false;
  };

  std::string title;
  std::string subtitle;
  std::function<std::string(int64_t)> format_value;  // never given a negative value
  std::vector<Node> nodes;  // the first is the root, and the rest are in any order
};

// A standalone image, with callers above their callees. The number of its boxes is bounded.
// A differential one has the widths of `total`, and a second graph of what vanished.
void write_flame_svg(const FlameGraph& graph, Writer& out);

// page/flame_svg.js and its modules, as the build embeds it.
std::string_view embedded_flame_script();

}  // namespace sonde
