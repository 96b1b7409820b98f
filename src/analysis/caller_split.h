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

// Chooses a caller to group each amount by, so that a row names only a caller that all of it has.
// It takes the nearest depth at which two callers each have a tenth of the weight, or else the
// direct callers. An amount whose caller has less than a tenth gets none.
struct CallerSplit {
  std::vector<FunctionId> callers;  // one for each amount
  bool divides = false;
  bool is_direct = true;  // else other calls lie between
};
CallerSplit split_by_callers(const std::vector<CalledAmount>& amounts);

}  // namespace sonde
