#pragma once

#include "base/address.h"
#include "base/hash_map.h"
#include "base/time_budget.h"
#include "event/live_stacks.h"

namespace sonde {

class LiveStackReader final : public LiveStacks {
 public:
  std::optional<StackCopy> read(int32_t pid, int32_t tid, uint64_t sp) override;
  bool is_allowed() const override { return is_allowed_; }
  // While it is, each sample is worth more the sooner it is delivered.
  bool is_in_use() const { return monotonic_now_ns() - last_read_ns_ < 200 * kNsPerMs; }

 private:
  std::optional<StackCopy> copy_stack(int32_t pid, int32_t tid, uint64_t sp);

  HashMap<int32_t, Range<uint64_t>> mappings_;  // by tid
  TimeBudget budget_{15, 20 * kNsPerMs};
  int64_t last_read_ns_ = 0;
  bool is_allowed_ = true;
};

}  // namespace sonde
