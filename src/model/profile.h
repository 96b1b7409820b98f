#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/id.h"
#include "base/outcome.h"
#include "model/code.h"
#include "model/string_table.h"
#include "model/task.h"

namespace sonde {

// One of the times that the program was launched.
struct Run {
  Range<int64_t> span_ns;
  int64_t cpu_ns = 0;  // by the kernel's account

  bool operator==(const Run&) const = default;
};

// One of the profiles that a merged profile was made of.
struct Origin {
  std::string file;
  std::string name;
  std::string host;           // empty if unknown
  int64_t start_unix_ms = 0;  // 0 if unknown
  Range<int64_t> span_ns;     // where it lies in the merged profile

  bool operator==(const Origin&) const = default;
};

// What was recorded, where and how.
struct Recording {
  std::string name;
  std::vector<std::string> command;  // what was kept of it, if we launched it
  std::string sampler;               // "perf" or "poll"; empty if unknown
  std::string arch_name;
  std::string system;          // such as "Linux 6.1.0"
  int64_t start_unix_ms = 0;   // 0 if unknown
  int64_t start_clock_ns = 0;  // on the recording's own clock
  int64_t duration_ns = 0;
  std::optional<bool> kernel_sampled;
  bool loss_is_known = true;  // false for the profiles of other tools
  // False unless we unwound the stacks: a frame-pointer chain does not say why it ends.
  bool truncation_is_known = true;
  // Samples whose outer frames are from other evidence than their copy.
  int64_t completed_stacks = 0;
  std::optional<Outcome> outcome;
  bool is_imported = false;
  std::string host;       // empty if unknown
  std::vector<Run> runs;  // those that ended; empty unless we launched the program
  // The wall time that is left, if a view has cut the rest away. Such a profile is never saved.
  std::optional<int64_t> kept_ns;

  int64_t wall_ns() const { return kept_ns.value_or(duration_ns); }
  bool operator==(const Recording&) const = default;
};

// Everything known about one recording. Data only: it knows no source and no file format.
struct Profile {
  Recording recording;
  Diagnostics diagnostics;
  Coverage coverage;
  std::optional<HeapRecording> heap;
  Table<EventId, SampledEvent> events;
  Table<OriginId, Origin> origins;  // empty unless it is merged

  StringTable strings;
  Table<ModuleId, Module> modules;
  Table<FunctionId, Function> functions;
  Table<SymbolId, Symbol> symbols;
  Table<FrameId, Frame> frames;
  Table<StackId, StackNode> stacks;

  Table<ProcessId, Process> processes;
  Table<ThreadId, Thread> threads;
  std::vector<CpuRecord> cpus;

  const Frame& frame_of(StackId stack) const { return frames[stacks[stack].frame]; }
  std::string_view name_of(FunctionId function) const { return strings[functions[function].name]; }

  bool has_folded_spans() const {
    return std::ranges::any_of(threads, [](const Thread& thread) {
      return std::ranges::any_of(thread.spans, &StateSpan::folded_count);
    });
  }
  bool holds_only_sums() const {
    return !events.empty() && events[EventId(0)].sum != SampledEvent::Sum::kNone;
  }
  bool knows_threads() const { return !coverage.lacks_tids && !(heap && heap->is_from_dhat()); }
  std::optional<int32_t> known_tid(const Thread& thread) const {
    return coverage.lacks_tids ? std::nullopt : std::optional(thread.tid);
  }
  std::optional<int32_t> known_pid(ProcessId process) const {
    return coverage.lacks_pids ? std::nullopt : std::optional(processes[process].pid);
  }
  bool has_only_user_time() const {
    return recording.kernel_sampled == false && !coverage.kernel_time_in_callers;
  }

  bool operator==(const Profile&) const = default;
};

}  // namespace sonde
