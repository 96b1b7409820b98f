#include "report/flame/flame_search.h"

#include "base/hash_map.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "report/packed_json.h"

namespace sonde {

FlameSearchData make_search_data(const FlameGraph& graph) {
  FlameSearchData data;
  HashMap<std::string_view, uint32_t> numbers;
  std::vector<std::string_view> names;
  for (const FlameGraph::Node& node : graph.nodes) {
    const auto [entry, is_new] = numbers.try_emplace(node.name, names.size());
    if (is_new) names.push_back(node.name);
    data.name_numbers.push_back(entry->second);
  }
  data.packed = pack_json([&](Writer& out) {
    using Node = FlameGraph::Node;
    JsonWriter json(out);
    json.object([&] {
      json.key("names").values(names, printable);
      json.key("name_numbers").values(data.name_numbers, std::identity());
      json.key("parent_distances").values(graph.nodes, [&](const Node& node) {
        return &node - &graph.nodes[node.parent];
      });
      json.key("totals").values(graph.nodes, std::mem_fn(&Node::total));
      if (graph.nodes.empty() || !graph.nodes[0].before) return;
      json.key("totals_before").values(graph.nodes, std::mem_fn(&Node::before));
    });
    json.finish();
  });
  return data;
}

}  // namespace sonde
