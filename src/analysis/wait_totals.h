#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/call_sites.h"

namespace sonde {

// The waits of one kind at one line. `site` names a caller only if all of them have it.
struct WaitTotal {
  WaitKind kind = WaitKind::kOther;
  CallSite site;                   // empty for kCpu, and for waits without a stack
  bool is_told_by_caller = false;  // the same line has a row for another caller
  bool is_caller_direct = true;
  int64_t total_ns = 0;
  int64_t count = 0;
  int64_t longest_ns = 0;
  int64_t longest_start_ns = 0;
  ThreadId longest_thread;
  std::set<ThreadId> threads;
  std::set<StackId> stacks;  // each has the label of its kind
  std::map<std::string_view, int64_t> ns_by_target;
};

// Of all threads, longest total first.
std::vector<WaitTotal> total_waits(const Profile& profile);

// A thread that has only its process's name goes by the function that it was started in.
std::string name_of_thread(const Profile& profile, const CallSiteFinder& finder,
                           const Thread& thread);

}  // namespace sonde
