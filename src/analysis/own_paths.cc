#include "analysis/own_paths.h"

#include <algorithm>

namespace sonde {

OwnPaths::Known OwnPaths::add(StackId stack) {
  std::vector<StackId> unknown;
  for (; stack && !by_stack_[stack].is_set; stack = profile_.stacks[stack].caller) {
    unknown.push_back(stack);
  }
  Known known = stack ? by_stack_[stack] : Known{.is_set = true};
  for (; !unknown.empty(); unknown.pop_back()) {
    stack = unknown.back();
    const FunctionId function = profile_.frame_of(stack).function;
    if (!finder_.is_in_library(stack)) {
      known.own_part = stack;
      if (!known.path || paths_[known.path].function != function) {
        PathId& id = ids_[{known.path, function}];
        const bool is_inlined = profile_.frame_of(stack).inline_depth != 0;
        if (!id) id = paths_.add({known.path, function, depth_of(known.path) + 1, is_inlined});
        known.path = id;
      }
    }
    by_stack_[stack] = known;
  }
  return known;
}

PathId OwnPaths::shared(PathId one, PathId other) const {
  while (one != other) {
    PathId& deeper = depth_of(one) > depth_of(other) ? one : other;
    deeper = paths_[deeper].caller;
  }
  return one;
}

FunctionId OwnPaths::named_function(PathId path) const {
  for (PathId at = path; at; at = paths_[at].caller) {
    if (profile_.functions[paths_[at].function].is_named) return paths_[at].function;
  }
  return path ? paths_[path].function : FunctionId();
}

std::vector<PathId> OwnPaths::chain_of(PathId path) const {
  std::vector<PathId> chain;
  for (; path; path = paths_[path].caller) chain.push_back(path);
  std::ranges::reverse(chain);
  return chain;
}

}  // namespace sonde
