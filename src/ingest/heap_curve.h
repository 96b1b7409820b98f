#pragma once

#include <algorithm>
#include <vector>

#include "base/clock.h"
#include "model/heap.h"

namespace sonde {

// The size of a heap over time, in a bounded number of points. Each stretch of time keeps its
// highest point, so that no peak is lost, and its last, which holds until the next change.
class HeapCurve {
 public:
  void add(const HeapPoint& point) {
    if (point.time_ns >= stretch_end_ns_) [[unlikely]] {
      start_stretch(point);
    }
    if (height(point) >= height(highest_)) highest_ = point;
    last_ = point;
  }

  std::vector<HeapPoint> finish() {
    end_stretch();
    return std::move(points_);
  }

 private:
  static int64_t height(const HeapPoint& point) { return point.heap_bytes + point.mapped_bytes; }

  void end_stretch() {
    if (stretch_end_ns_ == 0) return;
    points_.push_back(highest_);
    if (last_ != highest_) points_.push_back(last_);
  }

  [[gnu::noinline]] void start_stretch(const HeapPoint& first) {
    constexpr size_t kMostPoints = 4000;
    end_stretch();
    while (points_.size() > kMostPoints) {
      HeapCurve coarser;
      coarser.stretch_ns_ = stretch_ns_ *= 2;
      for (const HeapPoint& point : points_) coarser.add(point);
      points_ = coarser.finish();
    }
    stretch_end_ns_ = (first.time_ns / stretch_ns_ + 1) * stretch_ns_;
    highest_ = first;
  }

  std::vector<HeapPoint> points_;
  int64_t stretch_ns_ = 100 * kNsPerUs;
  int64_t stretch_end_ns_ = 0;
  HeapPoint highest_;
  HeapPoint last_;
};

}  // namespace sonde
