#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/heap_mode.h"
#include "base/sampled_event.h"
#include "event/live_stacks.h"

namespace sonde {

// The symbols of one file, as a recording carries them.
struct EmbeddedSymbols {
  // A symbol's address is `bias` plus the instruction's position, counted from here:
  enum class Origin : uint8_t { kAddressZero, kMappingStart, kFileStart };
  struct Entry {
    uint64_t address = 0;
    uint32_t size_bytes = 0;
    std::string name;
  };

  Origin origin = Origin::kAddressZero;
  uint64_t bias = 0;
  std::vector<Entry> entries;  // by address
};

// Decides whether a path in a recording may be believed to mean the file that is there now.
enum class RecordedWhere : uint8_t { kLive, kThisMachine, kElsewhere, kUnknown };

// What a source knows before its first event.
struct SourceInfo {
  RecordedWhere where = RecordedWhere::kUnknown;
  std::string sampler;    // "perf" or "poll"; empty if it takes no samples
  std::string name;       // of the recording; may be empty
  std::string arch_name;  // as `uname -m` spells it
  std::string system;
  std::string host;
  std::vector<SampledEvent> events;
  bool is_trace = false;      // of ftrace, which has no records of its own for tasks and names
  bool has_switches = false;  // as SwitchEvents
  bool has_handovers = false;
  bool has_cpus = false;
  bool sees_all_cpus = false;  // whatever runs on them, and not only some tasks
  bool has_wakeups = false;    // these three may also turn out true when such an event comes
  bool counts_faults = false;
  bool counts_major_faults = false;
  bool kernel_sampled = false;
  bool has_rough_switches = false;  // these two are as in Coverage
  bool has_kernel_time_in_callers = false;
  std::shared_ptr<LiveStacks> live_stacks;  // null unless the threads still run
  std::optional<HeapRequest> heap;
  int64_t unix_minus_clock_ns = 0;  // 0 if unknown
  // Both by path.
  std::map<std::string, std::string, std::less<>> build_ids;
  std::map<std::string, EmbeddedSymbols, std::less<>> symbols;
};

}  // namespace sonde
