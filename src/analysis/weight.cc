#include "analysis/weight.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kEventPrefix = "event:";

// perf appends modifiers, as in "cycles:u". In pprof's format, names have only underscores.
EventId find_event(const Profile& profile, std::string_view name) {
  EventId with_modifiers;
  for (const EventId id : profile.events.ids()) {
    const std::string& candidate = profile.events[id].name;
    if (candidate == name) return id;
    if (!with_modifiers &&
        (candidate.substr(0, candidate.find_last_of(':')) == name ||
         candidate == absl::StrReplaceAll(std::string(name), {{"-", "_"}, {":", "_"}}))) {
      with_modifiers = id;
    }
  }
  return with_modifiers;
}

// In the order of HeapFigure.
constexpr std::array<std::string_view, 7> kHeapWeightNames = {"bytes",  "blocks", "peak",  "leaked",
                                                              "mapped", "reads",  "writes"};

std::vector<Weight> heap_weights(const Profile& profile) {
  using enum HeapFigure;
  std::vector<Weight> weights;
  for (const HeapFigure figure : {kBytes, kBlocks, kPeak, kLeaked, kMapped, kReads, kWrites}) {
    if (!has_heap_figure(profile, figure)) continue;
    const bool is_bytes = figure != kBlocks && profile.heap->mode != HeapMode::kAdHoc;
    weights.push_back({.kind = Weight::Kind::kHeap,
                       .name = std::string(kHeapWeightNames[static_cast<size_t>(figure)]),
                       .figure = figure,
                       .unit_unless_time = is_bytes ? Unit::kBytes : Unit::kCount,
                       .has_counts = has_blocks_of(*profile.heap, figure)});
  }
  return weights;
}

Weight weight_of_sums(const SampledEvent& event, EventId id) {
  using enum SampledEvent::Sum;
  using Kind = Weight::Kind;
  Weight weight{.kind = Kind::kEvent,
                .event = id,
                .name = event.name == kFoldedEventName ? "counts" : event.name,
                .is_sum = true,
                .has_counts = event.has_counts || event.sum == kSamples};
  if (!is_weight_name(weight.name)) weight.name.insert(0, kEventPrefix);
  switch (event.sum) {
    case kNone:
    case kCount: break;
    case kSamples: weight.kind = Kind::kSamples; break;
    case kMillionths: weight.unit_unless_time = Unit::kMillionths; break;
    case kBytes: weight.unit_unless_time = Unit::kBytes; break;
    case kTime: weight.kind = Kind::kTime; break;
    case kCpuTime: weight.kind = Kind::kCpu; break;
    case kWaitTime: weight.kind = Kind::kWait; break;
    case kWallTime: weight.kind = Kind::kWall; break;
  }
  return weight;
}

std::string how_to_record(const Profile& profile, std::string_view name) {
  if (profile.heap && !profile.heap->tool.empty() && std::ranges::count(kHeapWeightNames, name)) {
    return "`sonde heap`";
  }
  if (name == "faults" || name == "rss") return fmt::format("`sonde record --{}`", name);
  if (name == "reads" || name == "writes") return "`sonde heap` on a program from `sonde cc`";
  if (std::ranges::count(kHeapWeightNames, name) != 0) return profile.heap ? "" : "`sonde heap`";
  return profile.heap ? "`sonde record`" : "";
}

}  // namespace

std::string in_output_unit(const Weight& weight, int64_t value) {
  if (weight.unit() != Unit::kMillionths) {
    return std::to_string(weight.is_time() ? (value + kNsPerUs / 2) / kNsPerUs : value);
  }
  std::string digits = fmt::format("{}.{:06}", value / kMillion, value % kMillion);
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits;
}

std::string_view output_unit_name(Unit unit) {
  constexpr std::array kNames = {"count", "bytes", "us", "count"};
  return kNames[static_cast<size_t>(unit)];
}

int64_t steps_per_output_unit(Unit unit) {
  return unit == Unit::kNanoseconds ? kNsPerUs : unit == Unit::kMillionths ? kMillion : 1;
}

bool is_folded(const Profile& profile) {
  return profile.events.size() == 1 && profile.events[EventId(0)].name == kFoldedEventName;
}

std::string describe_kind(const Profile& profile) {
  if (is_folded(profile)) return "folded stacks, whose unit is unknown";
  if (profile.heap) return fmt::format("a heap profile in {} mode", name_of(profile.heap->mode));
  if (has_cpu_samples(profile) ||
      std::ranges::count(profile.events, SampledEvent::Sum::kCpuTime, &SampledEvent::sum) != 0) {
    return "a profile of CPU time";
  }
  if (profile.holds_only_sums()) {
    return fmt::format("a profile of \"{}\"", printable(profile.events[EventId(0)].name));
  }
  return profile.coverage.switches ? "a scheduler trace without CPU samples"
                                   : "a profile of events other than CPU time";
}

bool is_weight_name(std::string_view name) {
  constexpr std::array<std::string_view, 8> kNames = {"cpu",  "rss",    "samples", "wait",
                                                      "wall", "faults", "counts",  "time"};
  return name.starts_with(kEventPrefix) || std::ranges::count(kNames, name) != 0 ||
         std::ranges::count(kHeapWeightNames, name) != 0;
}

bool has_cpu_samples(const Profile& profile) {
  return std::ranges::any_of(profile.events, &SampledEvent::measures_cpu);
}

bool has_access_counts(const Profile& profile) {
  return std::ranges::any_of(profile.threads, [](const Thread& thread) {
    return std::ranges::any_of(thread.heap_sites,
                               [](const HeapSite& site) { return site.accesses.has_value(); });
  });
}

bool has_heap_figure(const Profile& profile, HeapFigure figure) {
  const HeapRecording& heap = *profile.heap;
  switch (figure) {
    case HeapFigure::kBytes: return heap.has(HeapPart::kTotalBytes);
    case HeapFigure::kBlocks: return heap.has(HeapPart::kTotalBlocks);
    case HeapFigure::kPeak: return heap.has(HeapPart::kPeakBytes);
    case HeapFigure::kLeaked: return heap.has(HeapPart::kExitBytes);
    case HeapFigure::kMapped: return heap.mode == HeapMode::kHeap && heap.has_mappings();
    default: return has_access_counts(profile);
  }
}

bool has_blocks_of(const HeapRecording& heap, HeapFigure figure) {
  switch (figure) {
    case HeapFigure::kPeak: return heap.has(HeapPart::kPeakBlocks);
    case HeapFigure::kLeaked: return heap.has(HeapPart::kExitBlocks);
    case HeapFigure::kMapped: return heap.is_from_agent;
    default: return heap.has(HeapPart::kTotalBlocks);
  }
}

std::vector<Weight> available_weights(const Profile& profile) {
  if (profile.heap) return heap_weights(profile);
  std::vector<Weight> weights;
  if (profile.holds_only_sums()) {
    for (const EventId id : profile.events.ids()) {
      weights.push_back(weight_of_sums(profile.events[id], id));
    }
    return weights;
  }
  for (const EventId id : profile.events.ids()) {
    const SampledEvent& event = profile.events[id];
    const bool is_clock = event.cpu_time == SampledEvent::CpuTime::kPeriod ||
                          (event.interval_ns > 0 && contains(event.name, "-clock"));
    weights.push_back({.kind = Weight::Kind::kEvent,
                       .event = id,
                       .name = std::string(kEventPrefix) + event.name,
                       .is_clock = is_clock});
  }
  // Different events cannot be added up, so "samples" leads unless there is one event.
  weights.insert(weights.size() == 1 ? weights.end() : weights.begin(),
                 {Weight::Kind::kSamples, {}, "samples"});
  // Even without CPU samples, switches give each thread's CPU time.
  const bool has_switches = profile.coverage.switches;
  if (has_cpu_samples(profile) || has_switches) {
    const bool is_natural = has_cpu_samples(profile) || profile.events.empty();
    weights.insert(is_natural ? weights.begin() : weights.end(), {Weight::Kind::kCpu, {}, "cpu"});
  }
  if (has_switches) {
    weights.insert(weights.end(),
                   {{Weight::Kind::kWait, {}, "wait"}, {Weight::Kind::kWall, {}, "wall"}});
  }
  if (profile.coverage.memory_growth) {
    weights.push_back(
        {.kind = Weight::Kind::kRss, .name = "rss", .unit_unless_time = Unit::kBytes});
  }
  return weights;
}

Weight find_weight(const Profile& profile, std::string_view name) {
  const std::vector<Weight> available = available_weights(profile);
  if (available.empty()) fail("this profile has no figure to add up");
  if (name.empty() || (is_folded(profile) && name == "samples")) return available.front();
  if (is_folded(profile) && name != available.front().name) {
    fail("folded stacks have no weight \"{}\", but only counts of an unknown unit", name);
  }
  EventId event = name.starts_with(kEventPrefix)
                      ? find_event(profile, name.substr(kEventPrefix.size()))
                      : EventId();
  for (const char* fault_event : {"page-faults", "faults", "exceptions:page_fault_user"}) {
    if (name == "faults" && !event) event = find_event(profile, fault_event);
  }
  std::vector<std::string> names;
  for (const Weight& weight : available) {
    if (event ? weight.event == event : weight.name == name) return weight;
    names.push_back(printable(weight.name));
  }
  const std::string remedy = how_to_record(profile, name);
  fail("this profile did not record the weight \"{}\"{}; it has {}", name,
       remedy.empty() ? "" : ", which takes " + remedy, absl::StrJoin(names, ", "));
}

}  // namespace sonde
