#pragma once

#include "base/hash_map.h"
#include "event/event.h"

namespace sonde {

// A thread that has ended tells its minor faults in one record for each CPU. This adds them up.
class ExitCounts {
 public:
  explicit ExitCounts(size_t cpu_count) : cpu_count_(cpu_count) {}

  // False for each such record but the last, which is given the sum.
  bool completes(Event& event) {
    // If a record was lost, an earlier thread with this id has left a part of its sum.
    if (std::holds_alternative<ForkEvent>(event.body)) sums_.erase(event.tid);
    auto* part = std::get_if<MinorFaultTotalEvent>(&event.body);
    if (!part) return true;
    auto& [count, part_count] = sums_[event.tid];
    part->count = count += part->count;
    return ++part_count == cpu_count_ && sums_.erase(event.tid) != 0;
  }

 private:
  size_t cpu_count_;
  HashMap<int32_t, std::pair<int64_t, size_t>> sums_;
};

}  // namespace sonde
