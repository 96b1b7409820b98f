#include "source/poll/kernel_time_clearance.h"

#include "os/machine.h"

namespace sonde {

bool KernelTimeClearance::judge(int32_t pid, uint64_t signature,
                                const std::vector<MemoryMapping>& mappings) {
  // Before Linux 5.10, a timer that expired in a system call interrupted that call.
  static const bool kMayBeCleared = kernel_is_at_least(5, 10);
  if (!kMayBeCleared || signature == 0 || mappings.empty()) return false;
  const std::optional<bool> may_use = io_uring_.may_be_used_by(pid, mappings);
  if (!may_use) return false;
  if (*may_use) io_uring_signatures_.insert(signature);
  channel_.clearance_of(signature) = io_uring_signatures_.contains(signature) ? 0 : signature;
  return true;
}

}  // namespace sonde
