#pragma once

#include <cerrno>

#include "agent/kernel.h"
#include "base/address.h"
#include "base/bytes.h"

namespace sonde::agent {

// Probes with an invalid sigprocmask: the kernel reads the mask first, so a bad page gives EFAULT.
inline bool is_readable(uint64_t address) {
  constexpr int kNoAction = -1;
  constexpr size_t kMaskBytes = 8;
  const uint64_t page = address & -kSmallPageBytes;
  return page != 0 && system_call(SYS_rt_sigprocmask, kNoAction, page, 0, kMaskBytes) != -EFAULT;
}

// The pages of the current stack that are known to exist. Unwind information can be wrong, and a
// frame pointer anything at all, but a walk must never crash the program. libc is not asked for the
// bounds: it takes locks, and knows nothing of coroutines.
class ReadableStack {
 public:
  void start_at(uint64_t sp) {
    if (known_.contains(sp)) [[likely]] {
      return;
    }
    constexpr uint64_t kLargestGrowthBytes = 256 * kKiB;
    const Range<uint64_t> before = known_;
    known_.begin = sp & -kSmallPageBytes;
    known_.end = known_.begin + kSmallPageBytes;
    if (before.begin - sp < kLargestGrowthBytes && reaches(before.begin)) known_.end = before.end;
  }

  // Whether all from the stack pointer up to `end` can be read.
  bool reaches(uint64_t end) {
    constexpr uint64_t kLargestFrameBytes = 64 * kMiB;
    if (end <= known_.end) [[likely]] {
      return true;
    }
    if (end - known_.end > kLargestFrameBytes) return false;
    while (known_.end < end && is_readable(known_.end)) known_.end += kSmallPageBytes;
    return end <= known_.end;
  }

  Bytes bytes_from(uint64_t sp) const { return {pointer_to<const uint8_t>(sp), known_.end - sp}; }
  void forget() { known_ = {}; }

 private:
  Range<uint64_t> known_{};
};

inline uint64_t word_at(uint64_t address) {
  return load_unaligned<uint64_t>(pointer_to<const uint8_t>(address));
}

}  // namespace sonde::agent
