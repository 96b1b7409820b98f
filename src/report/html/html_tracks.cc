#include "report/html/html_tracks.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/call_sites.h"
#include "analysis/function_names.h"
#include "analysis/wait_kinds.h"
#include "base/clock.h"
#include "report/command_text.h"

namespace sonde {
namespace {

using Numbers = std::vector<int64_t>;

constexpr size_t kShortNameWidth = 48;
constexpr size_t kShortCommandWidth = 32;
constexpr size_t kLongestCommandBytes = 1000;  // a tooltip has room for less

// Differences are short, and compress well.
void write_steps(const Numbers& numbers, JsonWriter& json) {
  uint64_t previous = 0;  // unsigned, since a damaged file's figures may be any distance apart
  json.values(numbers, [&](uint64_t number) {
    return static_cast<int64_t>(number - std::exchange(previous, number));
  });
}

// One number stands for a column in which all are equal.
void write_column(const Numbers& numbers, JsonWriter& json) {
  const bool varies = std::ranges::adjacent_find(numbers, std::not_equal_to()) != numbers.end();
  varies || numbers.empty() ? json.values(numbers, std::identity()) : json.value(numbers[0]);
}

std::string_view kind_of_code(const Profile& profile, const Frame& frame) {
  if (!frame.address && profile.name_of(frame.function).starts_with('[')) return "label";
  const ModuleKind kind = frame.module ? profile.modules[frame.module].kind : ModuleKind::kUser;
  if (kind == ModuleKind::kKernel || frame.category == Category::kKernel) return "kernel";
  if (kind == ModuleKind::kJit) return "generated";
  return !is_folded(profile) && is_library_frame(profile, frame) ? "library" : "program";
}

// Numbers the paths of calls that are asked for, and their functions. Call 0 is the root.
class CallNumbers {
 public:
  CallNumbers(const Profile& profile, Inlined inlined)
      : profile_(profile), inlined_(inlined), call_of_stack_(profile.stacks.size()) {
    calls_.add({-1, kRootCall});
  }

  int64_t number_of(StackId stack) {
    const auto number_of_function = [&](const Frame& frame) {
      const auto [entry, is_new] =
          function_numbers_.try_emplace(frame.function, first_frames_.size());
      if (is_new) first_frames_.push_back(&frame);
      return entry->second;
    };
    return builder_.add_stack(profile_, stack, inlined_, call_of_stack_, number_of_function)
        .index();
  }

  void write(JsonWriter& json) const {
    Numbers parents, inlined_flags;
    for (const Call& call : calls_) {
      parents.push_back(call.parent.index());
      inlined_flags.push_back(call.is_inlined ? 1 : 0);
    }
    json.key("calls").object([&] {
      write_steps(parents, json.key("parent_steps"));
      json.key("functions").values(calls_, std::mem_fn(&Call::function_number));
      write_column(inlined_flags, json.key("inlined"));
    });
    json.key("functions").objects(first_frames_, [&](const Frame* frame) {
      const Function& function = profile_.functions[frame->function];
      const std::string_view name = profile_.strings[function.name];
      const std::string short_name = shorten_name(name, kShortNameWidth);
      json.field("name", name);
      json.field("short_name", short_name == name ? "" : short_name);
      json.field("module", module_name(profile_, function.module));
      json.field("file", profile_.strings[function.file]);
      json.field("kind", kind_of_code(profile_, *frame));
    });
  }

 private:
  struct Call {
    int32_t function_number;
    CallId parent;
    bool is_inlined = false;
  };

  const Profile& profile_;
  Inlined inlined_;
  Table<CallId, Call> calls_;
  CallTreeBuilder<int32_t, Call> builder_{calls_};
  Table<StackId, CallId> call_of_stack_;
  HashMap<FunctionId, int32_t> function_numbers_;
  std::vector<const Frame*> first_frames_;  // by function number
};

// What the timeline calls a span, and which colour it has there.
std::pair<std::string_view, std::string_view> describe_activity(RunState state, WaitKind kind) {
  if (state == RunState::kRunning) return {"running", "running"};
  if (!is_waiting(state)) return {"not known: events were lost", "unknown"};
  if (is_runnable(state)) {
    return {state == RunState::kWoken ? "woken, and waiting for a CPU" : "preempted", "runnable"};
  }
  switch (kind) {
    case WaitKind::kLock: return {wait_kind_name(kind), "lock"};
    case WaitKind::kDisk:
    case WaitKind::kPageFault: return {wait_kind_name(kind), "blocked"};
    case WaitKind::kNetwork: return {wait_kind_name(kind), "network"};
    case WaitKind::kSleep: return {wait_kind_name(kind), "sleep"};
    case WaitKind::kOther: break;
    default: return {wait_kind_name(kind), "idle"};
  }
  if (state == RunState::kBlocked) return {"blocked", "blocked"};
  return {state == RunState::kSleeping ? "sleeping" : "stopped or parked", "idle"};
}

// Samples that have the same weights, by column.
struct PageSeries {
  Numbers times_us;  // empty for the sums of a heap
  Numbers calls;
  std::map<size_t, Numbers> values_by_weight;  // by its position in `available_weights`
};

class TrackWriter {
 public:
  TrackWriter(const HtmlReport& report, JsonWriter& json)
      : profile_(report.profile),
        weights_(available_weights(profile_)),
        threads_(choose_threads(profile_, report.filter)),
        window_(report.filter.window_ns()),
        passes_(profile_, report.filter),
        calls_(profile_, report.inlined),
        json_(json) {}

  void write() {
    json_.key("threads").objects(threads_,
                                 [&](ThreadId id) { write_thread(profile_.threads[id]); });
    json_.key("processes").objects(processes_, [&](ProcessId id) { write_process(id); });
    json_.key("activities").objects(activities_, [&](const auto& activity) {
      const auto [name, group] = describe_activity(activity.first, activity.second);
      json_.field("name", name);
      json_.field("group", group);
      json_.field("is_wait", is_waiting(activity.first));
    });
    calls_.write(json_);
  }

 private:
  // Rounding down keeps a sample on its side of any whole microsecond, where ranges start and end.
  static int64_t whole_us(int64_t time_ns) {
    return time_ns / kNsPerUs - (time_ns % kNsPerUs < 0 ? 1 : 0);
  }

  void write_thread(const Thread& thread) {
    const auto process = process_numbers_.try_emplace(thread.process, processes_.size());
    if (process.second) processes_.push_back(thread.process);
    json_.field("tid", thread.tid);
    json_.field("name", thread.name);
    json_.field("process", process.first->second);
    json_.field("start_ns", thread.lifetime.start_ns);
    json_.field("end_ns", thread.lifetime.end_ns);
    json_.key("series").array([&] {
      write_samples(thread);
      write_growth(thread);
      write_sites(thread.heap_sites, false);
      write_sites(thread.mapping_sites, true);
    });
    json_.key("spans").object([&] { write_spans(thread); });
  }

  void write_series(const PageSeries& series) {
    if (series.calls.empty()) return;
    json_.object([&] {
      write_steps(series.times_us, json_.key("time_steps_us"));
      json_.key("calls").values(series.calls, std::identity());
      json_.key("values").object([&] {
        for (const auto& entry : series.values_by_weight) {
          write_column(entry.second, json_.key(std::to_string(entry.first)));
        }
      });
    });
  }

  void write_samples(const Thread& thread) {
    std::map<EventId, PageSeries> by_event;
    for (const Sample& sample : thread.samples) {
      if (!window_.contains(sample.time_ns) || !passes_(sample.stack)) continue;
      const auto [entry, is_new] = by_event.try_emplace(sample.event);
      PageSeries& series = entry->second;
      series.times_us.push_back(whole_us(sample.time_ns));
      series.calls.push_back(calls_.number_of(sample.stack));
      for (size_t at = 0; is_new && at < weights_.size(); ++at) {
        // The page adds up wall time from its parts.
        if (weights_[at].kind != Weight::Kind::kWall && weight_of(sample, weights_[at], profile_)) {
          series.values_by_weight.try_emplace(at);
        }
      }
      for (auto& column : series.values_by_weight) {
        column.second.push_back(*weight_of(sample, weights_[column.first], profile_));
      }
    }
    for (const auto& entry : by_event) write_series(entry.second);
  }

  size_t position_of(const Weight& weight) const { return &weight - weights_.data(); }

  void write_growth(const Thread& thread) {
    const auto weight = std::ranges::find(weights_, Weight::Kind::kRss, &Weight::kind);
    if (weight == weights_.end()) return;
    PageSeries series;
    for (const MemoryGrowth& growth : thread.growth) {
      if (!window_.contains(growth.time_ns) || !passes_(growth.stack)) continue;
      series.times_us.push_back(whole_us(growth.time_ns));
      series.calls.push_back(calls_.number_of(growth.stack));
      series.values_by_weight[position_of(*weight)].push_back(std::max<int64_t>(growth.bytes, 0));
    }
    write_series(series);
  }

  void write_sites(const std::vector<HeapSite>& sites, bool are_mappings) {
    PageSeries series;
    for (const HeapSite& site : sites) {
      if (!passes_(site.stack)) continue;
      series.calls.push_back(calls_.number_of(site.stack));
      for (const Weight& weight : weights_) {
        if (weight.kind != Weight::Kind::kHeap) continue;
        if ((weight.figure == HeapFigure::kMapped) != are_mappings) continue;
        const Amount amount = amount_of(site, weight.figure);
        series.values_by_weight[position_of(weight)].push_back(amount.samples == 0 ? 0
                                                                                   : amount.weight);
      }
    }
    write_series(series);
  }

  // A span that is not under the filter's functions is still drawn. It has no call, as -1.
  void write_spans(const Thread& thread) {
    Numbers edges_ns, activities, cpus, calls, folded_counts;
    thread.for_each_span([&](const StateSpan& span, int64_t end_ns) {
      const Range<int64_t> part{std::max(span.start_ns, window_.begin),
                                std::min(end_ns, window_.end)};
      if (part.end <= part.begin) return;
      if (edges_ns.empty()) edges_ns.push_back(part.begin);
      edges_ns.push_back(part.end);
      const std::pair activity(span.state, is_asleep(span.state) ? span.kind : WaitKind::kOther);
      const auto known = std::ranges::find(activities_, activity);
      activities.push_back(known - activities_.begin());
      if (known == activities_.end()) activities_.push_back(activity);
      cpus.push_back(span.cpu);
      folded_counts.push_back(span.folded_count);
      const StackId stack = is_waiting(span.state) ? stack_of_wait(profile_, span) : StackId();
      calls.push_back(passes_(span.stack) ? calls_.number_of(stack) : -1);
    });
    write_steps(edges_ns, json_.key("edge_steps_ns"));
    json_.key("activities").values(activities, std::identity());
    write_column(cpus, json_.key("cpus"));
    write_column(folded_counts, json_.key("folded_counts"));
    write_column(calls, json_.key("calls"));
  }

  template <class Point, class BytesOf>
  void write_curve(std::string_view key, const std::vector<Point>& points, BytesOf bytes_of) {
    Numbers times_us, bytes;
    for (const Point& point : points) {
      times_us.push_back(whole_us(point.time_ns));
      bytes.push_back(std::invoke(bytes_of, point));
    }
    json_.key(key).object([&] {
      write_steps(times_us, json_.key("time_steps_us"));
      write_steps(bytes, json_.key("byte_steps"));
    });
  }

  void write_process(ProcessId id) {
    const Process& process = profile_.processes[id];
    json_.field("pid", process.pid);
    json_.field("name", process.name);
    json_.field("command", absl::StrJoin(process.arguments, " ").substr(0, kLongestCommandBytes));
    const Job job{.program = process.program, .arguments = process.arguments};
    json_.field("short_command",
                job.arguments.empty() ? "" : describe_command(job, kShortCommandWidth));
    json_.field("origin", process.origin);
    json_.field("end_ns", process.lifetime.end_ns);
    write_curve("rss", process.memory,
                [](const MemoryPoint& point) { return resident_bytes(point.bytes); });
    write_curve("heap", process.heap, &HeapPoint::heap_bytes);
    write_curve("mapped", process.heap, &HeapPoint::mapped_bytes);
  }

  const Profile& profile_;
  std::vector<Weight> weights_;
  std::vector<ThreadId> threads_;
  Range<int64_t> window_;
  StackFilter passes_;
  CallNumbers calls_;
  JsonWriter& json_;
  std::vector<ProcessId> processes_;
  HashMap<ProcessId, size_t> process_numbers_;
  std::vector<std::pair<RunState, WaitKind>> activities_;
};

}  // namespace

void write_html_tracks(const HtmlReport& report, JsonWriter& json) {
  TrackWriter(report, json).write();
}

}  // namespace sonde
