#include "analysis/weight.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kEventPrefix = "event:";

// perf appends modifiers, as in "cycles:u".
EventId find_event(const Profile& profile, std::string_view name) {
  EventId with_modifiers;
  for (const EventId id : profile.events.ids()) {
    const std::string& candidate = profile.events[id].name;
    if (candidate == name) return id;
    if (!with_modifiers && candidate.substr(0, candidate.find_last_of(':')) == name) {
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
  const HeapMode mode = profile.heap->mode;
  std::vector<HeapFigure> figures{kBytes, kBlocks};
  if (mode == HeapMode::kHeap) figures.insert(figures.end(), {kPeak, kLeaked});
  if (mode == HeapMode::kHeap && profile.heap->has_mappings()) figures.push_back(kMapped);
  if (has_access_counts(profile)) figures.insert(figures.end(), {kReads, kWrites});
  std::vector<Weight> weights;
  for (const HeapFigure figure : figures) {
    weights.push_back({Weight::Kind::kHeap,
                       {},
                       std::string(kHeapWeightNames[static_cast<size_t>(figure)]),
                       figure,
                       figure != kBlocks && mode != HeapMode::kAdHoc});
  }
  return weights;
}

std::string how_to_record(const Profile& profile, std::string_view name) {
  if (name == "faults" || name == "rss") return fmt::format("`sonde record --{}`", name);
  if (name == "reads" || name == "writes") return "`sonde heap` on a program from `sonde cc`";
  if (std::ranges::count(kHeapWeightNames, name) != 0) return profile.heap ? "" : "`sonde heap`";
  return profile.heap ? "`sonde record`" : "";
}

}  // namespace

int64_t in_output_unit(const Weight& weight, int64_t value) {
  return weight.is_time() ? (value + kNsPerUs / 2) / kNsPerUs : value;
}

std::string_view output_unit_name(Unit unit) {
  constexpr std::array kNames = {"count", "bytes", "us"};
  return kNames[static_cast<size_t>(unit)];
}

bool is_folded(const Profile& profile) {
  return profile.events.size() == 1 && profile.events[EventId(0)].name == kFoldedEventName;
}

std::string describe_kind(const Profile& profile) {
  if (is_folded(profile)) return "folded stacks, whose unit is unknown";
  if (profile.heap) return fmt::format("a heap profile in {} mode", name_of(profile.heap->mode));
  if (has_cpu_samples(profile)) return "a profile of CPU time";
  return profile.coverage.switches ? "a scheduler trace without CPU samples"
                                   : "a profile of events other than CPU time";
}

bool is_weight_name(std::string_view name) {
  constexpr std::array<std::string_view, 7> kNames = {"cpu",  "rss",    "samples", "wait",
                                                      "wall", "faults", "counts"};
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

std::vector<Weight> available_weights(const Profile& profile) {
  if (profile.heap) return heap_weights(profile);
  if (is_folded(profile)) return {{Weight::Kind::kSamples, {}, "counts"}};
  std::vector<Weight> weights;
  for (const EventId id : profile.events.ids()) {
    weights.push_back(
        {Weight::Kind::kEvent, id, std::string(kEventPrefix) + profile.events[id].name});
  }
  // Counts of different events add up to nothing, and of one event its own name says more.
  weights.insert(weights.size() == 1 ? weights.end() : weights.begin(),
                 {Weight::Kind::kSamples, {}, "samples"});
  // Without samples of it, CPU time is still known for each thread.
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
    weights.push_back({.kind = Weight::Kind::kRss, .name = "rss", .is_bytes = true});
  }
  return weights;
}

Weight find_weight(const Profile& profile, std::string_view name) {
  const std::vector<Weight> available = available_weights(profile);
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
