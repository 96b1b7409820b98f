#pragma once

#include <vector>

#include "analysis/selection.h"

namespace sonde {

// A function that has weight of its own, counting what was inlined into it. A function of the
// program that was inlined there, and has a good part of that weight, is a hot spot of its own.
struct HotSpot {
  FunctionId function;
  int64_t weight = 0;
  // The function's heaviest line.
  StringId file;
  uint32_t line = 0;
  // Set only if nearly all of the weight is in this inlined function.
  FunctionId inlined_callee;
  // Set only if one caller has most of the weight. A kernel function's caller is the last
  // function in user space.
  FunctionId caller;
  int64_t caller_weight = 0;
};

// Heaviest first.
std::vector<HotSpot> find_hot_spots(const Profile& profile, const Selection& selection,
                                    size_t limit);

// The weight of each module's own code, and how much of that has no name.
struct ModuleShare {
  ModuleId module;  // none for addresses outside any
  int64_t weight = 0;
  int64_t unnamed_weight = 0;
  bool is_on_a_stack = false;
};

// The modules on any stack, heaviest first.
std::vector<ModuleShare> share_by_module(const Profile& profile, const Selection& selection);

}  // namespace sonde
