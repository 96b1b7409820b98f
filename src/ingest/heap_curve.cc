#include "ingest/heap_curve.h"

#include <algorithm>

namespace sonde {

void HeapCurve::end_stretch(const HeapPoint& now) {
  const auto add = [&](const HeapPoint& point) {
    const HeapPoint last = points_.empty() ? HeapPoint() : points_.back();
    if (point.heap_bytes == last.heap_bytes && point.mapped_bytes == last.mapped_bytes) return;
    points_.push_back(
        {std::max(point.time_ns, last.time_ns), point.heap_bytes, point.mapped_bytes});
  };
  if (std::exchange(highest_bytes_, -1) != -1) add(highest_);
  add({std::clamp<int64_t>(stretch_end_ns_ - 1, 0, now.time_ns), now.heap_bytes, now.mapped_bytes});
}

void HeapCurve::start_stretch(const HeapPoint& now) {
  constexpr size_t kMostPoints = 4000;
  end_stretch(now);
  while (points_.size() > kMostPoints) {
    HeapCurve coarser;
    coarser.stretch_ns_ = stretch_ns_ *= 2;
    HeapPoint before;
    for (const HeapPoint& point : points_) {
      before.time_ns = point.time_ns;
      if (coarser.stretch_is_over(point.time_ns)) coarser.start_stretch(before);
      if (coarser.is_highest(point.heap_bytes + point.mapped_bytes)) coarser.set_highest(point);
      before = point;
    }
    points_ = coarser.finish(before);
  }
  stretch_end_ns_ = (now.time_ns / stretch_ns_ + 1) * stretch_ns_;
}

std::vector<HeapPoint> HeapCurve::finish(const HeapPoint& now) {
  end_stretch(now);
  return std::move(points_);
}

}  // namespace sonde
