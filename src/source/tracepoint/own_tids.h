#pragma once

#include "base/hash_map.h"
#include "event/event.h"

namespace sonde {

// A tracepoint's fields have the kernel's own tids, and a sample those of the recorder's pid
// namespace. This takes the first to the second.
class OwnTids {
 public:
  void note(int32_t kernels_tid, int32_t own_tid) {
    if (kernels_tid != own_tid) own_tids_[kernels_tid] = own_tid;
  }
  bool differ() const { return !own_tids_.empty(); }
  int32_t of(int32_t kernels_tid) const {
    if (!differ() || kernels_tid == 0) return kernels_tid;
    const auto found = own_tids_.find(kernels_tid);
    return found == own_tids_.end() ? kUnknownTask : found->second;
  }

 private:
  HashMap<int32_t, int32_t> own_tids_;
};

}  // namespace sonde
