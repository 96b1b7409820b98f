#include "analysis/selection.h"

#include <algorithm>
#include <array>
#include <span>

#include "analysis/function_names.h"
#include "analysis/wait_kinds.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

// What a thread can be chosen by.
struct Identity {
  std::optional<int32_t> id;
  std::array<std::string_view, 3> names;
  std::span<const std::string> arguments;
};

// A whole name must not choose others too, as "sh" would "bash". Throws if a pattern has no match.
template <class Identify>
void keep_matching(const std::vector<std::string>& patterns, const char* noun, Identify identify,
                   std::vector<ThreadId>& threads) {
  if (patterns.empty()) return;
  HashSet<ThreadId> kept;
  const auto keep_those = [&](auto matches) {
    bool has_match = false;
    for (const ThreadId thread : threads) {
      if (!matches(identify(thread))) continue;
      kept.insert(thread);
      has_match = true;
    }
    return has_match;
  };
  for (const std::string& pattern : patterns) {
    const std::optional<int32_t> number = parse_integer<int32_t>(pattern);
    const auto is_whole = [&](const Identity& task) {
      if (number && task.id) return number == task.id;
      return !pattern.empty() && std::ranges::count(task.names, pattern) != 0;
    };
    const auto is_part = [&](const Identity& task) {
      return !(number && task.id) && std::ranges::any_of(task.names, [&](std::string_view name) {
        return contains(name, pattern);
      });
    };
    const auto is_argument = [&](const Identity& task) {
      return !number && std::ranges::any_of(task.arguments, [&](const std::string& argument) {
        return argument == pattern || argument.ends_with("/" + pattern);
      });
    };
    if (!keep_those(is_whole) && !keep_those(is_part) && !keep_those(is_argument)) {
      fail("no {} matches \"{}\"; `sonde report --threads` lists them", noun, pattern);
    }
  }
  std::erase_if(threads, [&](ThreadId thread) { return !kept.contains(thread); });
}

void check_filter_applies(const Profile& profile, const Filter& filter) {
  if (profile.heap && filter.has_time_range()) {
    fail("--from and --to do not apply to a heap profile, which holds only sums for each stack");
  }
  if (is_folded(profile) && filter.has_time_range()) {
    fail("--from and --to do not apply to folded stacks, which have no times");
  }
  if (profile.holds_only_sums() && filter.has_time_range()) {
    fail("--from and --to do not apply to this profile, which holds only sums for each stack");
  }
  if (is_folded(profile) && !(filter.threads.empty() && filter.processes.empty())) {
    fail(
        "in folded stacks, a thread or a process is a frame like any other; choose it with "
        "--under");
  }
  if (!filter.wait_kinds.empty() && !profile.coverage.switches) {
    fail("--waiting-for applies only to a profile that has waits{}",
         profile.holds_only_sums() ? " with their kinds" : "");
  }
  if (!filter.origins.empty() && profile.origins.empty()) {
    fail("--origin applies only to a profile from `sonde merge`");
  }
  if (profile.recording.duration_ns == 0 && filter.has_time_range()) {
    fail("--from and --to do not apply to this recording, which has no timestamps");
  }
  if (filter.from_ns > profile.recording.duration_ns) {
    fail("--from is after the end: the recording lasts {:.3f} s",
         static_cast<double>(profile.recording.duration_ns) / 1e9);
  }
}

// What a selection needs to know of a stack, at each of its samples.
struct StackNote {
  uint32_t place = 0;  // in the stacks of the thread at hand, counted from 1
  bool is_truncated = false;
  bool is_stackless = false;
};

// By the stack's index plus 1. The first is for no stack.
std::vector<StackNote> note_stacks(const Profile& profile) {
  std::vector<StackNote> notes(1);
  notes.reserve(profile.stacks.size() + 1);
  for (const StackNode& node : profile.stacks) {
    if (node.caller) {
      notes.push_back({.is_truncated = notes[node.caller.index() + 1].is_truncated});
    } else {
      const std::string_view name = profile.name_of(profile.frames[node.frame].function);
      notes.push_back({0, name == kTruncatedName, name == kUnseenName || name == kInKernelName});
    }
  }
  return notes;
}

// Adds one thread to a selection.
class ThreadSelector {
 public:
  ThreadSelector(const Profile& profile, ThreadId id, const Filter& filter,
                 const StackFilter& passes, std::vector<StackNote>& notes, Selection& selection)
      : profile_(profile),
        thread_(profile.threads[id]),
        window_(filter.window_ns()),
        passes_(passes),
        notes_(notes),
        selection_(selection),
        part_{id} {}

  [[gnu::flatten]] void add_samples() {
    for (const Sample& sample : thread_.samples) {
      if (!window_.contains(sample.time_ns) || !passes_(sample.stack)) continue;
      ++selection_.sample_count;
      ++selection_.counts_by_event[sample.event];
      if (note_of(sample.stack).is_truncated) ++selection_.truncated_count;
      if (note_of(sample.stack).is_stackless) ++selection_.stackless_count;
      if (const auto value = weight_of(sample, selection_.weight, profile_)) {
        add(sample.stack, *value);
      }
    }
  }

  void add_sums() {
    for (const Sample& sample : thread_.samples) {
      if (!passes_(sample.stack)) continue;
      const bool is_of_samples = profile_.events[sample.event].sum == SampledEvent::Sum::kSamples;
      int64_t& event_count = selection_.counts_by_event[sample.event];
      const auto count = static_cast<int64_t>(std::min<uint64_t>(
          is_of_samples ? sample.period : sample.count, kLargestTotalWeight - event_count));
      event_count += count;
      const std::optional<int64_t> value = weight_of(sample, selection_.weight, profile_);
      if (!value) continue;
      selection_.sample_count += count;
      if (note_of(sample.stack).is_truncated) selection_.truncated_count += count;
      const int64_t added = add(sample.stack, *value, count);
      if (selection_.weight.kind == Weight::Kind::kWait) selection_.wait_ns += added;
    }
  }

  void add_spans() {
    const bool adds_runs = selection_.weight.has_cpu() && !has_cpu_samples(profile_);
    if (!adds_runs && !selection_.weight.has_waits()) return;
    thread_.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      const int64_t duration_ns =
          std::min(end_ns, window_.end) - std::max(span.start_ns, window_.begin);
      if (duration_ns <= 0 || !passes_(span.stack)) return;
      const int64_t count = span.count_in(duration_ns, end_ns - span.start_ns);
      if (span.state == RunState::kRunning && adds_runs) add({}, duration_ns, count);
      if (!is_waiting(span.state) || !selection_.weight.has_waits()) return;
      const StackId stack = stack_of_wait(profile_, span);
      selection_.wait_ns += add(stack, duration_ns, count);
      if (stack == span.stack) selection_.stackless_wait_ns += duration_ns;
      if (note_of(stack).is_truncated) selection_.truncated_wait_count += count;
      if (span.stack_is_estimated) selection_.estimated_wait_ns += duration_ns;
    });
  }

  void add_growth() {
    for (const MemoryGrowth& growth : thread_.growth) {
      if (window_.contains(growth.time_ns) && passes_(growth.stack)) {
        add(growth.stack, growth.bytes);
      }
    }
  }

  // Each block counts as a sample.
  void add_heap_sites() {
    const HeapFigure figure = selection_.weight.figure;
    for (const HeapSite& site :
         figure == HeapFigure::kMapped ? thread_.mapping_sites : thread_.heap_sites) {
      if (!passes_(site.stack) || !window_.contains(site.first_time_ns)) continue;
      selection_.sample_count = saturating_sum(selection_.sample_count, site.total.blocks);
      if (note_of(site.stack).is_truncated) {
        selection_.truncated_count = saturating_sum(selection_.truncated_count, site.total.blocks);
      }
      const Amount amount = amount_of(site, figure);
      if (amount.samples != 0) add(site.stack, amount.weight, amount.samples);
    }
  }

  void finish() {
    for (const WeightedStack& entry : part_.stacks) note_of(entry.stack).place = 0;
    selection_.total += part_.total;
    part_.stacks.shrink_to_fit();  // of a merged profile, these take more than the samples
    if (part_.total.samples != 0) selection_.threads.push_back(std::move(part_));
  }

 private:
  StackNote& note_of(StackId stack) { return notes_[stack ? stack.index() + 1 : 0]; }

  // Returns how much of the value there was room for.
  int64_t add(StackId stack, int64_t value, int64_t samples = 1) {
    value = std::clamp<int64_t>(value, 0,
                                kLargestTotalWeight - selection_.total.weight - part_.total.weight);
    uint32_t& place = note_of(stack).place;
    if (place == 0) {
      part_.stacks.push_back({stack});
      place = part_.stacks.size();
    }
    part_.stacks[place - 1].amount += {value, samples};
    part_.total += {value, samples};
    return value;
  }

  const Profile& profile_;
  const Thread& thread_;
  Range<int64_t> window_;
  const StackFilter& passes_;
  std::vector<StackNote>& notes_;
  Selection& selection_;
  Selection::ThreadPart part_;
};

}  // namespace

StackId stack_of_wait(const Profile& profile, const StateSpan& span) {
  const StackId code = span.stack ? profile.stacks[span.stack].caller : StackId();
  return code ? code : span.stack;
}

Amount amount_of(const HeapSite& site, HeapFigure figure) {
  // A file may lack the blocks.
  const auto in_blocks = [](int64_t bytes, int64_t blocks) {
    return Amount{bytes, blocks == 0 && bytes != 0 ? 1 : blocks};
  };
  const auto if_any = [&](int64_t bytes) {
    return in_blocks(bytes, bytes ? site.total.blocks : 0);
  };
  const int64_t read = site.accesses ? site.accesses->read_bytes : 0;
  const int64_t written = site.accesses ? site.accesses->written_bytes : 0;
  switch (figure) {
    case HeapFigure::kBytes: return in_blocks(site.total.bytes, site.total.blocks);
    case HeapFigure::kBlocks: return {site.total.blocks, site.total.blocks};
    case HeapFigure::kPeak: return in_blocks(site.at_peak.bytes, site.at_peak.blocks);
    case HeapFigure::kLeaked: return in_blocks(site.at_exit.bytes, site.at_exit.blocks);
    case HeapFigure::kMapped: return in_blocks(site.at_peak.bytes, site.total.blocks);
    case HeapFigure::kReads: return if_any(read);
    case HeapFigure::kWrites: return if_any(written);
    case HeapFigure::kAccessed: return if_any(saturating_sum(read, written));
  }
  return {};
}

StackFilter::StackFilter(const Profile& profile, const Filter& filter)
    : passes_all_(filter.functions.empty() && filter.wait_kinds.empty()) {
  if (passes_all_) return;
  std::vector<bool> is_wanted(profile.functions.size(), filter.functions.empty());
  for (const std::string& name : filter.functions) {
    for (const FunctionId id : find_functions(profile, name)) is_wanted[id.index()] = true;
  }
  for (const StackNode& node : profile.stacks) {
    passes_.push_back((node.caller && passes_[node.caller.index()]) ||
                      is_wanted[profile.frames[node.frame].function.index()]);
  }
  if (filter.wait_kinds.empty()) return;
  HashSet<std::string> labels;
  for (const WaitKind kind : filter.wait_kinds) labels.insert(wait_label(kind));
  for (const StackId stack : profile.stacks.ids()) {
    const Frame& frame = profile.frame_of(stack);
    if (frame.address || !labels.contains(std::string(profile.name_of(frame.function)))) {
      passes_[stack.index()] = false;
    }
  }
}

std::vector<ThreadId> choose_threads(const Profile& profile, const Filter& filter) {
  check_filter_applies(profile, filter);
  std::vector<ThreadId> chosen;
  for (const ThreadId id : profile.threads.ids()) {
    const Thread& thread = profile.threads[id];
    if (!thread.is_cpu_track && (!filter.only_process || thread.process == filter.only_process)) {
      chosen.push_back(id);
    }
  }
  const auto process_of = [&](ThreadId id) -> const Process& {
    return profile.processes[profile.threads[id].process];
  };
  const auto by_origin = [&](ThreadId id) {
    if (!process_of(id).origin) return Identity();
    const Origin& origin = profile.origins[process_of(id).origin];
    return Identity{{}, {origin.file, base_name(origin.file), origin.host}};
  };
  const auto by_process = [&](ThreadId id) {
    const std::string_view name = process_of(id).name;
    const std::string_view before_title = name.substr(0, name.find(": "));
    return Identity{process_of(id).pid, {name, before_title}, process_of(id).arguments};
  };
  const auto by_thread = [&](ThreadId id) {
    return Identity{profile.threads[id].tid, {profile.threads[id].name}};
  };
  keep_matching(filter.origins, "origin", by_origin, chosen);
  keep_matching(filter.processes, "process", by_process, chosen);
  keep_matching(filter.threads, "thread", by_thread, chosen);
  if (filter.only_origin) {
    std::erase_if(chosen, [&](ThreadId id) { return process_of(id).origin != filter.only_origin; });
  }
  return chosen;
}

Selection select_samples(const Profile& profile, Weight weight, const Filter& filter) {
  Selection selection{.weight = std::move(weight),
                      .counts_by_event = Table<EventId, int64_t>(profile.events.size())};
  std::vector<StackNote> notes = note_stacks(profile);
  const StackFilter passes(profile, filter);
  selection.is_filtered = !filter.is_empty();
  for (const ThreadId id : choose_threads(profile, filter)) {
    ThreadSelector selector(profile, id, filter, passes, notes, selection);
    if (profile.holds_only_sums()) {
      selector.add_sums();
    } else {
      selector.add_samples();
    }
    if (selection.weight.is_time()) selector.add_spans();
    if (selection.weight.kind == Weight::Kind::kRss) selector.add_growth();
    if (selection.weight.kind == Weight::Kind::kHeap) selector.add_heap_sites();
    selector.finish();
  }
  std::ranges::stable_sort(selection.threads, std::greater(),
                           [](const Selection::ThreadPart& part) { return part.total.weight; });
  return selection;
}

}  // namespace sonde
