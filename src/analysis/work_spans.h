#pragma once

#include <string>
#include <vector>

#include "analysis/own_paths.h"

// The pieces of work whose lengths users care about, such as requests.

namespace sonde {

using WorkGroupId = Id<struct WorkGroup>;

// Spans that can be compared: those of one name, or the turns of one loop.
struct WorkGroup {
  std::string name;
  FunctionId waits_in;  // for turns
  // For this long, the threads found work without sleeping, so only their long turns are known.
  int64_t saturated_ns = 0;
};

struct WorkSpan {
  Range<int64_t> time_ns;
  ThreadId thread;
  WorkGroupId group;
  // Unless it is 0, the range is a slice of folded spans, with that many turns of `mean_ns` in it.
  int64_t folded_count = 0;
  int64_t mean_ns = 0;

  int64_t count() const { return std::max<int64_t>(folded_count, 1); }
  int64_t length_ns() const { return folded_count != 0 ? mean_ns : time_ns.end - time_ns.begin; }
};

struct WorkSpans {
  bool are_turns = false;  // else markers
  Table<WorkGroupId, WorkGroup> groups;
  std::vector<WorkSpan> spans;
};

struct SpanFilter {
  std::vector<std::string> names;  // each a whole name, or else a part of one
  std::optional<int64_t> longer_than_ns;
  std::optional<int64_t> shorter_than_ns;

  bool is_empty() const { return names.empty() && !longer_than_ns && !shorter_than_ns; }
};

enum class SpanSource : uint8_t { kMarkersOrTurns, kMarkers, kTurns };

// By default, those of the program's marker files, or turns if it wrote none.
WorkSpans find_work_spans(const Profile& profile, OwnPaths& paths,
                          SpanSource source = SpanSource::kMarkersOrTurns);

// Throws if a name matches no span.
void keep_matching_spans(const SpanFilter& filter, WorkSpans& work);

}  // namespace sonde
