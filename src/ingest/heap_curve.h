#pragma once

#include <vector>

#include "base/clock.h"
#include "model/heap.h"

namespace sonde {

// The size of a heap over time, in a bounded number of points. Each stretch of time keeps its
// highest point, so that no peak is lost, and the size at its end, which holds until the next.
class HeapCurve {
 public:
  bool stretch_is_over(int64_t time_ns) const { return time_ns >= stretch_end_ns_; }
  // `now` has the size from before the change that has come at its time.
  void start_stretch(const HeapPoint& now);

  bool is_highest(int64_t bytes) const { return bytes > highest_bytes_; }
  void set_highest(const HeapPoint& point) {
    highest_ = point;
    highest_bytes_ = point.heap_bytes + point.mapped_bytes;
  }

  std::vector<HeapPoint> finish(const HeapPoint& now);

 private:
  void end_stretch(const HeapPoint& now);

  std::vector<HeapPoint> points_;
  int64_t stretch_ns_ = 100 * kNsPerUs;
  int64_t stretch_end_ns_ = 0;
  HeapPoint highest_;
  int64_t highest_bytes_ = -1;  // while nothing has grown in this stretch
};

}  // namespace sonde
