#pragma once

#include <functional>

#include "source/perf/record_layouts.h"

namespace sonde {

// With `perf record -e '{A,B}:S'`, only A is sampled, and each of its samples has the counts of
// the whole group. As in perf, each event gets a sample for what it has counted since the last.
class GroupCounts {
 public:
  using Deliver = std::function<void(Event&, const RecordStamp&)>;

  explicit GroupCounts(const RecordLayouts& layouts) : layouts_(layouts) {}

  static bool are_in(const Event& event, const RecordStamp& stamp);
  void split(const Event& event, const RecordStamp& stamp, const Deliver& deliver);

 private:
  const RecordLayouts& layouts_;
  HashMap<std::pair<uint64_t, int32_t>, uint64_t> last_counts_;  // by id and, if inherited, tid
};

}  // namespace sonde
