#pragma once

#include <vector>

#include "model/code.h"

namespace sonde {

// Something that a row of a summary adds up, with the program's own callers of the row's function,
// innermost first.
struct CalledAmount {
  std::vector<FunctionId> callers;
  int64_t weight = 0;
};

// A row may name a caller only if that holds for all of it. This gives each amount the caller to
// group it by, or none. That is the nearest one at which the amounts divide into parts that matter;
// if they never do, it is the direct caller, for those that have the usual one.
struct CallerSplit {
  std::vector<FunctionId> callers;  // one for each amount
  bool divides = false;
  bool is_direct = true;  // else other calls lie between
};
CallerSplit split_by_callers(const std::vector<CalledAmount>& amounts);

}  // namespace sonde
