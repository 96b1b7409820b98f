#pragma once

#include "agent/sampler/sample_channel.h"
#include "source/poll/io_uring_search.h"

namespace sonde {

// Tells the agents in which programs a timer may count time in the kernel too: those that cannot
// use io_uring, whose waits it would cut short.
class KernelTimeClearance {
 public:
  explicit KernelTimeClearance(SampleChannel& channel) : channel_(channel) {}

  // `signature` is of the code that a process had when it started, and 0 if it has no hooks.
  bool is_cleared(uint64_t signature) const {
    return signature != 0 && channel_.clearance_of(signature) == signature;
  }
  // For each new map of the process. False if it is to be judged again.
  bool judge(int32_t pid, uint64_t signature, const std::vector<MemoryMapping>& mappings);

 private:
  SampleChannel& channel_;
  IoUringSearch io_uring_;
  HashSet<uint64_t> io_uring_signatures_;
};

}  // namespace sonde
