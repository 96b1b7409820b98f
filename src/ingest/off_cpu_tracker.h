#pragma once

#include <map>
#include <vector>

#include "model/profile.h"

namespace sonde {

// Makes waits of what `perf record --off-cpu` reports. That is mostly one total for each thread and
// stack, with no time, so the totals are laid into the gaps between the thread's samples.
class OffCpuTracker {
 public:
  struct Sleep {
    int64_t duration_ns = 0;
    StackId stack;
    std::optional<int64_t> end_ns;  // none for a total
  };

  void add(ThreadId thread, const Sleep& sleep) { sleeps_[thread].push_back(sleep); }
  // Call after the threads have got whatever states their switches give.
  void finish(Profile& profile);

 private:
  std::map<ThreadId, std::vector<Sleep>> sleeps_;
};

}  // namespace sonde
