#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "model/heap.h"
#include "model/samples.h"
#include "model/schedule.h"

// Who ran, and when. Times count from the start of the profile.

namespace sonde {

// The kernel reuses its pids and tids, so these are our own.
using ProcessId = Id<struct Process>;
using OriginId = Id<struct Origin>;

struct Lifetime {
  int64_t start_ns = 0;
  std::optional<int64_t> end_ns;  // none if it outlived the recording

  bool operator==(const Lifetime&) const = default;
};

// Something to show in the timeline.
struct Marker {
  StringId name;
  StringId text;
  int64_t start_ns = 0;
  std::optional<int64_t> end_ns;  // none for an instant

  bool operator==(const Marker&) const = default;
};

// Stands for an argument, or for the end of one, that was not saved.
inline constexpr std::string_view kOmitted = "<omitted>";

// What a process ran before an exec. It is kept only if it started others.
struct FormerProgram {
  int64_t ended_after_ns = 0;  // from the start of the process
  std::string program;
  std::vector<std::string> arguments;

  bool operator==(const FormerProgram&) const = default;
};

struct Process {
  int32_t pid = 0;
  std::string name;
  Lifetime lifetime;
  std::vector<MemoryPoint> memory;
  std::optional<int64_t> peak_resident_bytes;
  std::vector<HeapPoint> heap;
  int64_t heap_peak_time = 0;    // in the recording's time unit
  ProcessId parent;              // none if that is not in the profile; else it precedes this one
  bool replaced_parent = false;  // by exec: to the user the two are one process
  std::string program;           // what it executed; empty if it was not seen to
  std::vector<std::string> arguments;  // with the program's name; empty if not seen or not kept
  std::vector<FormerProgram> former_programs;
  OriginId origin;  // in a merged profile

  bool operator==(const Process&) const = default;
};

struct Thread {
  ProcessId process;
  int32_t tid = 0;
  std::string name;
  bool is_main = false;
  bool is_cpu_track = false;  // no thread, but a second view of the samples, by CPU
  Lifetime lifetime;
  Samples samples;  // in time order
  std::vector<Marker> markers;
  // These three are in time order too.
  std::vector<StateSpan> spans;
  std::vector<HolderSighting> holders;
  std::vector<MemoryGrowth> growth;
  std::vector<WaitTarget> targets;  // at most kMostTargets
  FaultCounts faults;
  int64_t folded_migrations = 0;  // beyond those that the order of its spans shows
  std::vector<HeapSite> heap_sites;
  std::vector<HeapSite> mapping_sites;  // of anonymous memory; only `total` counts blocks

  static constexpr size_t kMostTargets = UINT8_MAX;

  // Null if the span has none.
  const WaitTarget* target_of(const StateSpan& span) const {
    return span.target == 0 ? nullptr : &targets[span.target - 1];
  }
  // For `StateSpan::target`. The last row stands for all that find no room.
  uint8_t intern_target(const WaitTarget& target) {
    const auto known = std::ranges::find(targets, target);
    if (known != targets.end()) return known - targets.begin() + 1;
    if (targets.size() + 1 < kMostTargets) {
      targets.push_back(target);
    } else if (targets.size() < kMostTargets) {
      targets.push_back({"(other targets)"});
    }
    return targets.size();
  }

  // Calls `visit(span, end_ns)`.
  template <class Visit>
  void for_each_span(Visit visit) const {
    for (size_t i = 0; i + 1 < spans.size(); ++i) visit(spans[i], spans[i + 1].start_ns);
  }

  bool operator==(const Thread&) const = default;
};

}  // namespace sonde
