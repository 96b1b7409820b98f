#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/task.h"

namespace sonde {

// What a sentence or a cell of a report names, so that the HTML page can lead there. Each part is
// empty unless it narrows the view.
struct Subject {
  std::vector<ThreadId> threads;
  std::optional<Range<int64_t>> time_ns;
  std::string weight;  // by its name
  FunctionId function;
  uint32_t line = 0;         // in that function
  std::string_view ranking;  // of a heap site
  OriginId origin;
  bool is_of_targets = false;  // what the threads waited on
};

}  // namespace sonde
