#pragma once

#include "analysis/selection.h"
#include "analysis/span_causes.h"

namespace sonde {

struct LengthSpread {
  int64_t count = 0;
  int64_t p50_ns = 0;
  int64_t p90_ns = 0;
  int64_t p99_ns = 0;
  int64_t max_ns = 0;
};

// The lengths of spans, and what the slow ones did that usual ones did not.
struct Slowest {
  struct Group {
    WorkGroup group;
    LengthSpread spread;
    std::vector<ThreadId> threads;
    int64_t slow_count = 0;
    int64_t slow_from_ns = 0;  // the length of the shortest slow span
    int64_t extra_ns = 0;      // of the slow spans, over the median
    std::vector<SpanCause> causes;
  };
  struct Span {
    WorkSpan span;
    size_t group_index = 0;
    size_t cause_index = SIZE_MAX;  // in that group, if it has one
  };

  bool are_turns = false;
  LengthSpread spread;
  std::vector<Group> groups;  // by their extra time
  std::vector<Span> spans;    // the slow ones of each group, and its longest; longest first
};

struct SlowestRequest {
  Filter filter;  // its tasks and its time range
  SpanFilter spans;
  bool wants_only_outliers = false;  // only the groups in which a few are far longer than the rest
};

// Throws if the request names what is not there.
Slowest find_slowest(const Profile& profile, const SlowestRequest& request);

}  // namespace sonde
