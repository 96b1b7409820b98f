#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "model/profile.h"
#include "store/json_columns.h"

// Every field of the model that is saved, with its key. The writers and readers of the profile file
// and of segments all follow these descriptions, so a new field is added here and nowhere else. It
// goes last in its row, as kNewer or kSparse. docs/profile-format.md says what each means.
//
// An archive is called as `archive(key, value, rules)`. store/archive_writer.h lists what else it
// can do.

namespace sonde::schema {

enum Rule : uint8_t {
  kInViewer = 1,  // a profile file has it in the Firefox Profiler's own tables
  kNewer = 2,     // earlier files lack it
  kSparse = 4,    // left out while it is 0, false or none; a column, while all have their default
  kUniform = 8,   // a column of equal values is saved as one
  kNotNull = 16,  // of an id
  kNotNegative = 32,  // of a number
  kTime = 64,         // in the profile
  kInOrder = 128,     // a time that a column saves as its distance from the one before
};
using Rules = unsigned;

inline constexpr std::string_view kTimeDeltas = "timeDeltasNs";

// Each is in the order of its enum.
constexpr auto names_of(HeapMode /*any*/) { return kHeapModeNames; }
constexpr auto names_of(ModuleKind /*any*/) { return std::array{"user", "kernel", "jit"}; }
constexpr auto names_of(SampledEvent::CpuTime /*any*/) {
  return std::array{"none", "period", "estimated"};
}
constexpr auto names_of(SampledEvent::Sum /*any*/) {
  return std::array{"none", "samples", "millionths", "count",   "bytes",
                    "time", "cpuTime", "waitTime",   "wallTime"};
}
constexpr auto names_of(RunState /*any*/) {
  return std::array{"running", "woken", "preempted", "sleeping",
                    "blocked", "other", "unknown",   "ended"};
}
constexpr auto names_of(WaitKind /*any*/) {
  return std::array{"other",     "lock", "disk", "network", "sleep", "child",
                    "pageFault", "cpu",  "idle", "join",    "poll",  "crowded"};
}
constexpr auto names_of(BlindSpot /*any*/) {
  return std::array{"none",       "program",   "part",       "accesses",
                    "unfinished", "timeLimit", "leftRunning"};
}

// ---- Code

void describe(auto&& field, Module& module) {
  field("name", module.name, kInViewer);
  field("path", module.path, kInViewer);
  field("buildId", module.build_id, kInViewer);
  field("debugId", module.debug_id, kInViewer);
  field("kind", module.kind);
  field("problem", module.problem);
}

// store/sonde_key.cc adds what the viewer's tables cannot hold of these four.
void describe(auto&& field, Function& function) {
  field("name", function.name, kInViewer | kNotNull);
  field("module", function.module, kInViewer);
  field("file", function.file, kInViewer);
  field("isNamed", function.is_named, kInViewer);
}

void describe(auto&& field, Symbol& symbol) {
  field("module", symbol.module, kInViewer | kNotNull);
  field("start", symbol.start, kInViewer);
  field("sizeBytes", symbol.size_bytes, kInViewer);
  field("name", symbol.name, kInViewer | kNotNull);
}

void describe(auto&& field, Frame& frame) {
  field("module", frame.module, kInViewer);
  field("function", frame.function, kInViewer);
  field("category", frame.category, kInViewer);
  field("address", frame.address, kInViewer);
  field("symbol", frame.symbol, kInViewer);
  field("file", frame.file, kInViewer);
  field("line", frame.line, kInViewer);
  field("inlineDepth", frame.inline_depth, kInViewer);
}

void describe(auto&& field, StackNode& node) {
  field("caller", node.caller, kInViewer);
  field("frame", node.frame, kInViewer | kNotNull);
}

// ---- Threads

void describe(auto&& field, Sample& sample) {
  field("timeNs", sample.time_ns, kInViewer | kTime);
  field("stack", sample.stack, kInViewer);
  field("event", sample.event, kUniform | kNotNull);
  field("period", sample.period, kUniform);
  field("cpuNs", sample.cpu_ns, kUniform);
  field("cpuDeltaUs", sample.cpu_delta_us, kInViewer);
  field("count", sample.count, kUniform | kSparse);
}

void describe(auto&& field, Marker& marker) {
  field("name", marker.name, kInViewer | kNotNull);
  field("text", marker.text, kInViewer);
  field("startNs", marker.start_ns, kInViewer);
  field("endNs", marker.end_ns, kInViewer);
}

// A span's *shape*: all but its time and count. A thread has millions of spans, and few shapes.
void describe(auto&& field, StateSpan& span) {
  field("state", span.state);
  field("kind", span.kind, kSparse);
  if (field.kReads || span.cpu != StateSpan().cpu) field("cpu", span.cpu, kNewer);
  field("stack", span.stack, kSparse);
  field("waker", span.waker, kSparse);
  field("estimated", span.stack_is_estimated, kSparse);
  field("target", span.target, kSparse);
}

void describe(auto&& field, WaitTarget& target) {
  field("name", target.name);
  field("inbound", target.is_inbound, kSparse);
}

struct SpanRow {
  int64_t start_ns = 0;
  uint32_t shape = 0;
  uint16_t folded_count = 0;
};
void describe(auto&& field, SpanRow& row) {
  field(kTimeDeltas, row.start_ns, kInOrder);
  field("shape", row.shape);
  field("folded", row.folded_count, kSparse);
}

void describe(auto&& field, HolderSighting& sighting) {
  field(kTimeDeltas, sighting.time_ns, kInOrder);
  field("thread", sighting.holder, kNotNull);
}

void describe(auto&& field, MemoryGrowth& growth) {
  field(kTimeDeltas, growth.time_ns, kInOrder);
  field("bytes", growth.bytes);
  field("stack", growth.stack);
}

void describe_identity(auto& archive, int32_t& id, std::string& name, Lifetime& lifetime) {
  archive("id", id, kInViewer);
  archive("name", name, kInViewer);
  archive("startNs", lifetime.start_ns, kInViewer | kTime);
  archive("endNs", lifetime.end_ns, kInViewer | kTime);
}

void describe_activity(auto& archive, Thread& thread) {
  describe_identity(archive, thread.tid, thread.name, thread.lifetime);
  archive("isMain", thread.is_main, kInViewer);
  archive("process", thread.process, kNotNull);
  std::optional<int32_t> cpu = thread.is_cpu_track ? std::optional(thread.tid) : std::nullopt;
  archive("cpu", cpu, kSparse);
  if (archive.kReads && cpu) std::tie(thread.is_cpu_track, thread.tid) = std::pair(true, *cpu);
  archive.samples(thread);
  archive.markers(thread);
}

void describe_schedule(auto& archive, Thread& thread) {
  archive("faults", thread.faults.all);
  archive("majorFaults", thread.faults.major);
  archive("foldedMigrations", thread.folded_migrations, kSparse);
  archive.spans(thread.spans);
  archive.table("holders", thread.holders);
  archive.table("growth", thread.growth);
  archive.list("targets", thread.targets, kSparse);
}

// ---- Processes and CPUs

void describe(auto&& field, FormerProgram& former) {
  field("endedAfterNs", former.ended_after_ns, kTime);
  field("program", former.program);
  field("arguments", former.arguments);
}

void describe_lineage(auto& archive, Process& process) {
  describe_identity(archive, process.pid, process.name, process.lifetime);
  archive("parent", process.parent);
  archive("replacedParent", process.replaced_parent, kSparse);
  archive("origin", process.origin, kSparse);
  archive("program", process.program);
  archive("arguments", process.arguments);
  archive.list("formerPrograms", process.former_programs, kSparse);
}

void describe(auto&& field, MemoryPoint& point) {
  field(kTimeDeltas, point.time_ns, kInOrder);
  field("file", point.bytes[kFileMemory]);
  field("anonymous", point.bytes[kAnonymousMemory]);
  field("swap", point.bytes[kSwapMemory]);
  field("shared", point.bytes[kSharedMemory]);
}

void describe_memory(auto& archive, Process& process) {
  archive("peakResidentBytes", process.peak_resident_bytes);
  archive.memory(process.memory);
}

// The start or the end of a CPU's idle stretch.
struct IdleEdge {
  int64_t time_ns = 0;
};
void describe(auto&& field, IdleEdge& edge) { field(kTimeDeltas, edge.time_ns, kInOrder); }

void describe(auto&& archive, CpuRecord& cpu) {
  archive("cpu", cpu.cpu);
  archive("unknownNs", cpu.unknown_ns);
  archive("droppedEvents", cpu.dropped_events);
  archive("dropsOfUnknownSize", cpu.drops_of_unknown_size);
  std::vector<IdleEdge> edges;
  for (const auto& [begin_ns, end_ns] : cpu.idle) edges.insert(edges.end(), {{begin_ns}, {end_ns}});
  archive.columns(edges);
  for (size_t i = 0; archive.kReads && i + 1 < edges.size(); i += 2) {
    cpu.idle.push_back({edges[i].time_ns, edges[i + 1].time_ns});
  }
}

void describe_coverage(auto& archive, Profile& profile) {
  archive.object("coverage", [&] {
    Coverage& coverage = profile.coverage;
    // Earlier files say these two only by the name of their sampler.
    if (archive.kReads && profile.recording.sampler == kPollingSampler) {
      coverage.rough_switches = coverage.kernel_time_in_callers = true;
    }
    archive("switches", coverage.switches);
    archive("sleepStates", coverage.sleep_states);
    archive("wakeups", coverage.wakeups);
    archive("allCpus", coverage.all_cpus);
    archive("faults", coverage.faults);
    archive("majorFaults", coverage.major_faults);
    archive("memoryGrowth", coverage.memory_growth);
    archive("roughSwitches", coverage.rough_switches, kNewer);
    archive("kernelTimeInCallers", coverage.kernel_time_in_callers, kNewer);
    archive("lacksPids", coverage.lacks_pids, kSparse);
    archive("lacksTids", coverage.lacks_tids, kSparse);
    if (archive.kReads &&
        std::ranges::count(profile.events, kFoldedEventName, &SampledEvent::name)) {
      coverage.lacks_pids = coverage.lacks_tids = true;  // earlier files do not say so
    }
  });
  archive.list("cpus", profile.cpus);
}

// ---- The heap

void describe(auto&& field, HeapSite& site) {
  const auto amount = [&](std::string_view bytes, std::string_view blocks, HeapAmount& value) {
    field(bytes, value.bytes, kNotNegative);
    field(blocks, value.blocks, kNotNegative);
  };
  field("stack", site.stack);
  field("firstTimeNs", site.first_time_ns, kNotNegative);
  amount("bytes", "blocks", site.total);
  amount("ownPeakBytes", "ownPeakBlocks", site.at_own_peak);
  amount("peakBytes", "peakBlocks", site.at_peak);
  amount("exitBytes", "exitBlocks", site.at_exit);
  field("lifetimes", site.lifetimes, kNotNegative);
  field("temporaryBlocks", site.temporary_blocks, kSparse | kNotNegative);
}

struct AccessRow {
  size_t site_index = 0;
  Accesses accesses;
};
void describe(auto&& field, AccessRow& row) {
  field("row", row.site_index);
  field("read", row.accesses.read_bytes, kNotNegative);
  field("written", row.accesses.written_bytes, kNotNegative);
  field("histogram", row.accesses.histogram);
}

struct ChangeRow {
  size_t site_index = 0;
  LiveChange change;
};
void describe(auto&& field, ChangeRow& row) {
  field("row", row.site_index);
  field("timeNs", row.change.time_ns, kTime);
  field("bytes", row.change.bytes);
}

void describe_changes(auto& archive, std::vector<HeapSite>& sites) {
  std::vector<ChangeRow> rows;
  for (size_t i = 0; i < sites.size(); ++i) {
    for (const LiveChange& change : sites[i].changes) rows.push_back({i, change});
  }
  if (!archive.kReads && rows.empty()) return;
  archive.object("changes", [&] { archive.columns(rows); });
  if (!archive.kReads) return;
  std::ranges::stable_sort(rows, {}, [](const ChangeRow& row) { return row.change.time_ns; });
  for (const ChangeRow& row : rows) {
    sites[checked_index(static_cast<int64_t>(row.site_index), sites.size(), "site")]
        .changes.push_back(row.change);
  }
}

void describe_sites(auto& archive, std::vector<HeapSite>& sites) {
  archive.columns(sites);
  describe_changes(archive, sites);
  std::vector<AccessRow> rows;
  for (size_t i = 0; i < sites.size(); ++i) {
    if (sites[i].accesses) rows.push_back({i, *sites[i].accesses});
  }
  archive.list("accesses", rows);
  for (AccessRow& row : rows) {
    if (!archive.kReads) break;
    sites[checked_index(static_cast<int64_t>(row.site_index), sites.size(), "site")].accesses =
        std::move(row.accesses);
  }
}

void describe(auto&& field, HeapPoint& point) {
  field(kTimeDeltas, point.time_ns, kInOrder);
  field("heap", point.heap_bytes, kNotNegative);
  field("mapped", point.mapped_bytes, kNotNegative);
}

void describe_lacking_parts(auto& archive, HeapRecording& heap) {
  std::vector<std::string> names;
  for (size_t part = 0; part < kHeapPartNames.size(); ++part) {
    if (heap.lacking[part]) names.emplace_back(kHeapPartNames[part]);
  }
  archive("lacks", names, kSparse);
  for (size_t part = 0; archive.kReads && part < kHeapPartNames.size(); ++part) {
    heap.lacking[part] = std::ranges::count(names, kHeapPartNames[part]) != 0;
  }
}

void describe_heap(auto& archive, Profile& profile) {
  archive.object("heap", profile.heap, [&](HeapRecording& heap) {
    archive("mode", heap.mode);
    archive("fromAgent", heap.is_from_agent);
    archive("timeUnit", heap.time_unit);
    archive("millionTimeUnits", heap.million_time_units);
    archive("shortLifetime", heap.short_lifetime);
    archive("endTime", heap.end_time);
    archive("uninstrumented", heap.uninstrumented);
    archive("hasChanges", heap.has_changes, kSparse);
    archive("attached", heap.is_attached, kSparse);
    archive("sampleBytes", heap.sample_bytes, kSparse | kNotNegative);
    archive("tool", heap.tool, kSparse);
    describe_lacking_parts(archive, heap);
    archive("snapshot", heap.is_snapshot, kSparse);
    archive("hasTemporaries", heap.has_temporaries, kSparse);
    archive("hasMappedPeaks", heap.has_mapped_peaks, kSparse);
    archive.each("threads", profile.threads, [&](Thread& thread) {
      archive.object("sites", [&] { describe_sites(archive, thread.heap_sites); });
      if (!archive.kReads && thread.mapping_sites.empty()) return;
      archive.object("mappings", [&] { describe_sites(archive, thread.mapping_sites); });
    });
    archive.each("processes", profile.processes, [&](Process& process) {
      archive("peakTime", process.heap_peak_time);
      archive.columns(process.heap);
    });
  });
}

// ---- The recording

void describe(auto&& field, SampledEvent& event) {
  field("name", event.name);
  field("cpuTime", event.cpu_time);
  field("intervalNs", event.interval_ns);
  field("sum", event.sum, kSparse);
  field("hasCounts", event.has_counts, kSparse);
  if (field.kReads && event.name == kFoldedEventName && event.sum == SampledEvent::Sum::kNone) {
    event.sum = SampledEvent::Sum::kSamples;  // earlier files say it only by the name
  }
}

void describe(auto&& field, Run& run) {
  field("startNs", run.span_ns.begin, kTime);
  field("endNs", run.span_ns.end, kTime);
  field("cpuNs", run.cpu_ns, kTime);
}

void describe(auto&& field, Origin& origin) {
  field("file", origin.file);
  field("name", origin.name);
  field("host", origin.host);
  field("startUnixMs", origin.start_unix_ms);
  field("startNs", origin.span_ns.begin, kTime);
  field("endNs", origin.span_ns.end, kTime);
}

struct BlindSpotRow {
  size_t note_index = 0;
  BlindSpot kind = BlindSpot::kNone;
  std::string program;
};
void describe(auto&& field, BlindSpotRow& row) {
  field("note", row.note_index);
  field("kind", row.kind);
  field("program", row.program, kSparse);
}

void describe_recording(auto& archive, Profile& profile) {
  Recording& recording = profile.recording;
  archive("name", recording.name, kInViewer);
  archive("arch", recording.arch_name, kInViewer);
  archive("system", recording.system, kInViewer);
  archive("startUnixMs", recording.start_unix_ms, kInViewer);
  archive("durationNs", recording.duration_ns, kInViewer | kTime);
  archive("sampler", recording.sampler);
  archive("command", recording.command);
  archive("startClockNs", recording.start_clock_ns);
  archive("kernelSampled", recording.kernel_sampled);
  archive("lossIsKnown", recording.loss_is_known);
  archive("imported", recording.is_imported);
  archive("truncationIsKnown", recording.truncation_is_known);
  archive("completedStacks", recording.completed_stacks, kNewer);
  archive("host", recording.host, kNewer);
  archive.object("outcome", recording.outcome, [&](Outcome& outcome) {
    archive("exitCode", outcome.exit_code);
    archive("signal", outcome.signal);
    archive("userNs", outcome.user_ns);
    archive("systemNs", outcome.system_ns);
    archive("peakResidentBytes", outcome.peak_resident_bytes);
    archive("peakResidentBoundBytes", outcome.peak_resident_bound_bytes, kSparse);
  });
  archive.list("runs", recording.runs);
  archive.list("origins", profile.origins);
  archive.object("damage", [&] {
    for (const DamageKind& kind : kDamageKinds) {
      archive(kind.key, profile.diagnostics[kind.damage], kNewer);
    }
  });
  archive.notes(profile.diagnostics);
}

// ---- The two layouts

// The "sonde" key of a profile file, apart from its events and its additions to the viewer's code.
void describe_sonde_key(auto& archive, Profile& profile) {
  describe_recording(archive, profile);
  archive.each("libs", profile.modules, [&](Module& module) { describe(archive, module); });
  archive.each(
      "processes", profile.processes, [&](Process& process) { describe_lineage(archive, process); },
      kNewer);
  archive.each("threads", profile.threads,
               [&](Thread& thread) { describe_activity(archive, thread); });
  archive.object("schedule", [&] {
    describe_coverage(archive, profile);
    archive.each("threads", profile.threads,
                 [&](Thread& thread) { describe_schedule(archive, thread); });
    archive.each("memory", profile.processes,
                 [&](Process& process) { describe_memory(archive, process); });
  });
  describe_heap(archive, profile);
}

// A line of a partial file, apart from its strings.
void describe_segment(auto& archive, Profile& profile) {
  describe_recording(archive, profile);
  describe_coverage(archive, profile);
  archive.list("events", profile.events);
  archive.table("modules", profile.modules);
  archive.table("labels", profile.functions);
  archive.table("symbols", profile.symbols);
  archive.table("frames", profile.frames);
  archive.table("stacks", profile.stacks);
  archive.changed("processes", profile.processes, [](auto& part, Process& process) {
    describe_lineage(part, process);
    describe_memory(part, process);
  });
  archive.changed("threads", profile.threads, [](auto& part, Thread& thread) {
    describe_activity(part, thread);
    describe_schedule(part, thread);
  });
  describe_heap(archive, profile);
}

}  // namespace sonde::schema
