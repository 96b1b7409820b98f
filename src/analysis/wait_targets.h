#pragma once

#include "analysis/selection.h"

namespace sonde {

// The waits of one kind on one file, socket, pipe or lock.
struct TargetTotal {
  std::string name;  // empty for the waits that have no target
  WaitKind kind = WaitKind::kOther;
  ProcessId process;    // of a lock, whose name holds only there
  FunctionId function;  // in which most of it was waited
  int64_t total_ns = 0;
  int64_t count = 0;
  int64_t longest_ns = 0;
};

// The name, the kind and the process of the row that a wait belongs to.
using TargetKey = std::tuple<std::string_view, WaitKind, ProcessId>;
TargetKey target_key(const Thread& thread, const StateSpan& wait);

// Longest total first. Throws if the filter names what is not there.
std::vector<TargetTotal> total_by_target(const Profile& profile, const Filter& filter);

}  // namespace sonde
