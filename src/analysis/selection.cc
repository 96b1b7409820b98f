#include "analysis/selection.h"

#include <algorithm>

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
    if (!with_modifiers && candidate.substr(0, candidate.find_last_of(':')) == name)
      with_modifiers = id;
  }
  return with_modifiers;
}

bool task_matches(std::string_view pattern, int32_t id, std::string_view name) {
  const std::optional<int32_t> number = parse_integer<int32_t>(pattern);
  return number ? *number == id : contains(name, pattern);
}

std::vector<ThreadId> chosen_threads(const Profile& profile, const Filter& filter) {
  std::vector<ThreadId> chosen;
  for (const ThreadId id : profile.threads.ids()) {
    if (!profile.threads[id].is_cpu_track) chosen.push_back(id);
  }
  const auto keep = [&](const std::vector<std::string>& patterns, const char* noun, auto matches) {
    for (const std::string& pattern : patterns) {
      if (std::ranges::none_of(chosen, [&](ThreadId id) { return matches(pattern, id); })) {
        fail("no {} matches \"{}\"; `sonde report --threads` lists them", noun, pattern);
      }
    }
    std::erase_if(chosen, [&](ThreadId id) {
      const auto matches_this = [&](const std::string& pattern) { return matches(pattern, id); };
      return !patterns.empty() && std::ranges::none_of(patterns, matches_this);
    });
  };
  keep(filter.processes, "process", [&](const std::string& pattern, ThreadId id) {
    const Process& process = profile.processes[profile.threads[id].process];
    return task_matches(pattern, process.pid, process.name);
  });
  keep(filter.threads, "thread", [&](const std::string& pattern, ThreadId id) {
    return task_matches(pattern, profile.threads[id].tid, profile.threads[id].name);
  });
  return chosen;
}

std::vector<bool> find_truncated_stacks(const Profile& profile) {
  std::vector<bool> is_truncated;
  for (const StackNode& node : profile.stacks) {
    is_truncated.push_back(node.caller ? is_truncated[node.caller.index()]
                                       : profile.name_of(profile.frames[node.frame].function) ==
                                             kTruncatedName);
  }
  return is_truncated;
}

std::optional<int64_t> weight_of(const Sample& sample, const Weight& weight,
                                 const Profile& profile) {
  switch (weight.kind) {
    case Weight::Kind::kCpu:
      if (profile.events[sample.event].measures_cpu()) return sample.cpu_ns;
      break;
    case Weight::Kind::kEvent:
      // A corrupt period must not overflow the sums.
      if (sample.event == weight.event) return std::min(sample.period, uint64_t{1} << 40);
      break;
    case Weight::Kind::kSamples: return 1;
  }
  return std::nullopt;
}

}  // namespace

bool is_weight_name(std::string_view name) {
  constexpr std::array<std::string_view, 9> kNames = {"cpu",   "samples", "wait", "wall",  "faults",
                                                      "bytes", "blocks",  "peak", "leaked"};
  return name.starts_with(kEventPrefix) || std::ranges::count(kNames, name) != 0;
}

Weight find_weight(const Profile& profile, std::string_view name) {
  const bool has_cpu = std::ranges::any_of(profile.events, &SampledEvent::measures_cpu);
  if (has_cpu && (name.empty() || name == "cpu")) return {Weight::Kind::kCpu, {}, "cpu"};
  if (name == "samples" || (name.empty() && profile.events.size() != 1)) {
    return {Weight::Kind::kSamples, {}, "samples"};
  }
  EventId event = name.empty() ? EventId(0) : EventId();
  if (name == "faults") event = find_event(profile, "page-faults");
  if (name.starts_with(kEventPrefix)) event = find_event(profile, name.substr(kEventPrefix.size()));
  const auto weight_name = [](const SampledEvent& kind) {
    return std::string(kEventPrefix) + kind.name;
  };
  if (event) return {Weight::Kind::kEvent, event, weight_name(profile.events[event])};

  std::vector<std::string> available{"samples"};
  if (has_cpu) available.insert(available.begin(), "cpu");
  for (const SampledEvent& kind : profile.events) available.push_back(printable(weight_name(kind)));
  fail("this profile did not record the weight \"{}\"; it has {}", name, join(available, ", "));
}

Selection select_samples(const Profile& profile, Weight weight, const Filter& filter) {
  Selection selection{.weight = std::move(weight),
                      .counts_by_event = Table<EventId, int64_t>(profile.events.size())};
  const std::vector<bool> is_truncated = find_truncated_stacks(profile);
  for (const ThreadId id : chosen_threads(profile, filter)) {
    Selection::ThreadPart part{id};
    HashMap<StackId, size_t> positions;
    for (const Sample& sample : profile.threads[id].samples) {
      if (sample.time_ns < filter.from_ns.value_or(INT64_MIN) ||
          sample.time_ns >= filter.to_ns.value_or(INT64_MAX)) {
        continue;
      }
      ++selection.sample_count;
      ++selection.counts_by_event[sample.event];
      if (sample.stack && is_truncated[sample.stack.index()]) ++selection.truncated_count;
      const std::optional<int64_t> value = weight_of(sample, selection.weight, profile);
      if (!value) continue;
      const auto [position, is_new] = positions.try_emplace(sample.stack, part.stacks.size());
      if (is_new) part.stacks.push_back({sample.stack});
      part.stacks[position->second].amount += {*value, 1};
      part.total += {*value, 1};
    }
    selection.total += part.total;
    if (part.total.samples != 0) selection.threads.push_back(std::move(part));
  }
  std::ranges::stable_sort(selection.threads, std::greater(),
                           [](const Selection::ThreadPart& part) { return part.total.weight; });
  return selection;
}

}  // namespace sonde
