#pragma once

#include "analysis/work_waits.h"

namespace sonde {

// A thread that always finds more work does not sleep between its turns, so a stretch between two
// sleeps is then many of them. This tells such stretches by their samples and pauses, and finds the
// long turns in them.
class Saturation {
 public:
  Saturation(const Profile& profile, const Thread& thread, const WorkWait& wait, OwnPaths& paths);

  // The stretches that cannot be taken for one turn each. All are in time order.
  std::vector<bool> find_saturated(std::span<const Range<int64_t>> stretches_ns) const;
  // Each is part of one turn: a wait, or more samples in a row in one function than chance gives.
  std::vector<Range<int64_t>> long_turns_in(Range<int64_t> stretch_ns) const;

 private:
  struct Point {
    int64_t time_ns = 0;
    uint32_t cpu_ns = 0;
    PathId path;
    bool is_at_work_wait = false;
  };
  enum class Evidence : uint8_t { kTooShort, kNone, kRecurs, kCameBack };
  // The points of the stretches that are short, or are seen to hold several turns.
  struct UsualCalls {
    HashMap<PathId, int64_t> counts;
    int64_t total = 0;
  };

  std::span<const Point> points_in(Range<int64_t> stretch_ns) const;
  int64_t count_pauses_in(Range<int64_t> stretch_ns) const;
  PathId call_of_loop(const Point& point) const;
  bool is_one_unusual_call(Range<int64_t> stretch_ns, const UsualCalls& usual) const;
  Evidence evidence_in(Range<int64_t> stretch_ns) const;
  bool is_beyond_chance(PathId path, std::span<const Point> run) const;

  const Thread& thread_;
  const WorkWait& wait_;
  const OwnPaths& paths_;
  std::vector<Point> points_;
  std::vector<int64_t> pause_times_ns_;  // of the timed sleeps in the loop's own function
  HashMap<PathId, int64_t> counts_;      // of the points under each
};

}  // namespace sonde
