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
    if (!with_modifiers && candidate.substr(0, candidate.find_last_of(':')) == name) {
      with_modifiers = id;
    }
  }
  return with_modifiers;
}

bool task_matches(std::string_view pattern, int32_t id, std::string_view name) {
  const std::optional<int32_t> number = parse_integer<int32_t>(pattern);
  return number ? *number == id : contains(name, pattern);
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
    case Weight::Kind::kWait:
    case Weight::Kind::kRss: break;
    case Weight::Kind::kCpu:
    case Weight::Kind::kWall:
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

bool has_cpu_samples(const Profile& profile) {
  return std::ranges::any_of(profile.events, &SampledEvent::measures_cpu);
}

// Adds one thread to a selection.
class ThreadSelector {
 public:
  ThreadSelector(const Profile& profile, ThreadId id, const Filter& filter, Selection& selection)
      : profile_(profile),
        thread_(profile.threads[id]),
        window_{filter.from_ns.value_or(INT64_MIN), filter.to_ns.value_or(INT64_MAX)},
        selection_(selection),
        part_{id} {}

  void add_samples(const std::vector<bool>& is_truncated) {
    for (const Sample& sample : thread_.samples) {
      if (!window_.contains(sample.time_ns)) continue;
      ++selection_.sample_count;
      ++selection_.counts_by_event[sample.event];
      if (sample.stack && is_truncated[sample.stack.index()]) ++selection_.truncated_count;
      if (const auto value = weight_of(sample, selection_.weight, profile_)) {
        add(sample.stack, *value);
      }
    }
  }

  void add_spans() {
    const bool adds_runs = selection_.weight.has_cpu() && !has_cpu_samples(profile_);
    if (!adds_runs && !selection_.weight.has_waits()) return;
    thread_.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      const int64_t duration_ns =
          std::min(end_ns, window_.end) - std::max(span.start_ns, window_.begin);
      if (duration_ns <= 0) return;
      if (span.state == RunState::kRunning && adds_runs) add({}, duration_ns);
      if (!is_waiting(span.state) || !selection_.weight.has_waits()) return;
      // The label of a wait is shown only where there is nothing else.
      const StackId code = span.stack ? profile_.stacks[span.stack].caller : StackId();
      add(code ? code : span.stack, duration_ns);
      if (!code) selection_.stackless_wait_ns += duration_ns;
      if (span.stack_is_estimated) selection_.estimated_wait_ns += duration_ns;
    });
  }

  void add_growth() {
    for (const MemoryGrowth& growth : thread_.growth) {
      if (window_.contains(growth.time_ns)) add(growth.stack, growth.bytes);
    }
  }

  void finish() {
    selection_.total += part_.total;
    if (part_.total.samples != 0) selection_.threads.push_back(std::move(part_));
  }

 private:
  void add(StackId stack, int64_t value) {
    const auto [position, is_new] = positions_.try_emplace(stack, part_.stacks.size());
    if (is_new) part_.stacks.push_back({stack});
    part_.stacks[position->second].amount += {value, 1};
    part_.total += {value, 1};
  }

  const Profile& profile_;
  const Thread& thread_;
  Range<int64_t> window_;
  Selection& selection_;
  Selection::ThreadPart part_;
  HashMap<StackId, size_t> positions_;
};

}  // namespace

std::vector<ThreadId> choose_threads(const Profile& profile, const Filter& filter) {
  if (filter.from_ns > profile.recording.duration_ns) {
    fail("--from is after the end: the recording lasts {:.3f} s",
         static_cast<double>(profile.recording.duration_ns) / 1e9);
  }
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

bool is_weight_name(std::string_view name) {
  constexpr std::array<std::string_view, 10> kNames = {
      "cpu", "rss", "samples", "wait", "wall", "faults", "bytes", "blocks", "peak", "leaked"};
  return name.starts_with(kEventPrefix) || std::ranges::count(kNames, name) != 0;
}

Weight find_weight(const Profile& profile, std::string_view name) {
  const bool has_switches = profile.coverage.switches;
  std::vector<Weight> available;
  // Without samples of it, CPU time is still known for each thread.
  if (has_cpu_samples(profile) || (has_switches && (!name.empty() || profile.events.empty()))) {
    available.push_back({Weight::Kind::kCpu, {}, "cpu"});
  }
  if (!name.empty() || profile.events.size() != 1) {
    available.push_back({Weight::Kind::kSamples, {}, "samples"});
  }
  for (const EventId id : profile.events.ids()) {
    available.push_back(
        {Weight::Kind::kEvent, id, std::string(kEventPrefix) + profile.events[id].name});
  }
  if (has_switches) {
    available.insert(available.end(),
                     {{Weight::Kind::kWait, {}, "wait"}, {Weight::Kind::kWall, {}, "wall"}});
  }
  if (profile.coverage.memory_growth) available.push_back({Weight::Kind::kRss, {}, "rss"});
  if (name.empty()) return available.front();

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
  const bool has_option = name == "faults" || name == "rss";
  fail("this profile did not record the weight \"{}\"{}; it has {}", name,
       has_option ? fmt::format(", which takes `sonde record --{}`", name) : "", join(names, ", "));
}

Selection select_samples(const Profile& profile, Weight weight, const Filter& filter) {
  Selection selection{.weight = std::move(weight),
                      .counts_by_event = Table<EventId, int64_t>(profile.events.size())};
  const std::vector<bool> is_truncated = find_truncated_stacks(profile);
  selection.is_filtered = !filter.is_empty();
  for (const ThreadId id : choose_threads(profile, filter)) {
    ThreadSelector selector(profile, id, filter, selection);
    selector.add_samples(is_truncated);
    if (selection.weight.is_time()) selector.add_spans();
    if (selection.weight.kind == Weight::Kind::kRss) selector.add_growth();
    selector.finish();
  }
  std::ranges::stable_sort(selection.threads, std::greater(),
                           [](const Selection::ThreadPart& part) { return part.total.weight; });
  return selection;
}

}  // namespace sonde
