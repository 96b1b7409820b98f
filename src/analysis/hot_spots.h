#pragma once

#include <vector>

#include "analysis/selection.h"

namespace sonde {

// A function that has weight of its own, counting what was inlined into it.
struct HotSpot {
  FunctionId function;
  int64_t weight = 0;
  // Where in it the most weight lies.
  StringId file;
  uint32_t line = 0;
  // Each is set only if it accounts for most of the weight. For the kernel's functions, the caller
  // is the last function in user space.
  FunctionId inlined_callee;
  FunctionId caller;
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

// Those that are on any stack, heaviest first.
std::vector<ModuleShare> share_by_module(const Profile& profile, const Selection& selection);

}  // namespace sonde
