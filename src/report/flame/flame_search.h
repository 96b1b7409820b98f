#pragma once

#include "report/flame/flame_svg.h"

namespace sonde {

// What an image's script searches: every stack of the graph, also those too narrow to draw.
struct FlameSearchData {
  std::string packed;                  // page/flame_svg.js describes it
  std::vector<uint32_t> name_numbers;  // of each node
};

FlameSearchData make_search_data(const FlameGraph& graph);

}  // namespace sonde
