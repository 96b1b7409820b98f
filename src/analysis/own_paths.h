#pragma once

#include "analysis/call_sites.h"
#include "base/hash_map.h"

namespace sonde {

using PathId = Id<struct OwnPath>;

// A stack as the program's own functions alone: no libraries, no lines and no recursion.
struct OwnPath {
  PathId caller;
  FunctionId function;
  uint32_t depth = 0;
  bool is_inlined = false;  // where it was first seen
};

// Gives equal paths one id. A stack with no function of the program's has none.
class OwnPaths {
 public:
  explicit OwnPaths(const Profile& profile)
      : profile_(profile), finder_(profile), by_stack_(profile.stacks.size()) {}

  PathId path_of(StackId stack) { return look_up(stack).path; }
  // Without the frames of libraries at its inner end.
  StackId own_part(StackId stack) { return look_up(stack).own_part; }

  const OwnPath& operator[](PathId path) const { return paths_[path]; }
  uint32_t depth_of(PathId path) const { return path ? paths_[path].depth : 0; }
  // The innermost path that both start with.
  PathId shared(PathId one, PathId other) const;
  bool is_under(PathId path, PathId outer) const { return shared(path, outer) == outer; }
  // The innermost function on the path that has a name, or else the innermost.
  FunctionId named_function(PathId path) const;
  // Those that lead to `path`, and itself, outermost first.
  std::vector<PathId> chain_of(PathId path) const;

  const CallSiteFinder& finder() const { return finder_; }

 private:
  struct Known {
    bool is_set = false;
    PathId path;
    StackId own_part;
  };

  Known look_up(StackId stack) {
    return !stack ? Known() : by_stack_[stack].is_set ? by_stack_[stack] : add(stack);
  }
  Known add(StackId stack);

  const Profile& profile_;
  const CallSiteFinder finder_;
  Table<StackId, Known> by_stack_;
  Table<PathId, OwnPath> paths_;
  HashMap<std::pair<PathId, FunctionId>, PathId> ids_;
};

}  // namespace sonde
