#include "report/html/html_tracks.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/wait_kinds.h"
#include "analysis/wait_targets.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/command_text.h"
#include "report/html/html_columns.h"

namespace sonde {
namespace {

using Numbers = std::vector<int64_t>;
using Indexes = std::vector<uint32_t>;

constexpr size_t kShortCommandWidth = 32;
constexpr size_t kLongestCommandBytes = 1000;  // a tooltip has room for less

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

class TrackWriter {
 public:
  TrackWriter(const HtmlReport& report, PageNumbers& numbers, JsonWriter& json)
      : profile_(report.profile),
        weights_(available_weights(profile_)),
        window_(report.filter.window_ns()),
        passes_(profile_, report.filter),
        numbers_(numbers),
        json_(json) {}

  void write() {
    json_.key("threads").objects(numbers_.threads(),
                                 [&](ThreadId id) { write_thread(profile_.threads[id]); });
    json_.key("processes").objects(processes_, [&](ProcessId id) { write_process(id); });
    json_.key("activities").objects(activities_, [&](const auto& activity) {
      const auto [name, group] = describe_activity(activity.first, activity.second);
      json_.field("name", name);
      json_.field("group", group);
      json_.field("is_wait", is_waiting(activity.first));
    });
    json_.key("targets").objects(targets_, [&](const TargetKey& target) {
      const auto& [name, kind, process] = target;
      json_.field("name", printable(name));
      json_.field("kind", wait_kind_key(kind));
      json_.field("pid", process ? profile_.known_pid(process) : std::nullopt);
    });
  }

 private:
  // Rounding down keeps a sample on its side of any whole microsecond, where ranges start and end.
  static int64_t whole_us(int64_t time_ns) {
    return time_ns / kNsPerUs - (time_ns % kNsPerUs < 0 ? 1 : 0);
  }

  void write_thread(const Thread& thread) {
    const auto process = process_numbers_.try_emplace(thread.process, processes_.size());
    if (process.second) processes_.push_back(thread.process);
    json_.field("tid", profile_.known_tid(thread).value_or(0));
    json_.field("name", thread.name);
    json_.field("process", process.first->second);
    json_.field("start_ns", thread.lifetime.start_ns);
    json_.field("end_ns", thread.lifetime.end_ns);
    json_.key("series").array([&] {
      write_samples(thread.samples);
      write_growth(thread.growth);
      write_sites(thread.heap_sites, false);
      write_sites(thread.mapping_sites, true);
    });
    json_.key("spans").object([&] { write_spans(thread); });
  }

  // The rows at `indexes`, by column. `value_of(row, weight)` is nothing for the same weights in
  // each of them.
  template <class Rows, class ValueOf>
  [[gnu::flatten]] void write_series(const Rows& rows, const Indexes& indexes, ValueOf value_of) {
    if (indexes.empty()) return;
    json_.object([&] {
      json_.key("time_steps_us");
      if constexpr (requires { rows[0].time_ns; }) {
        write_steps(indexes, json_, [&](size_t at) { return whole_us(rows[at].time_ns); });
      } else {
        json_.literal("[]");  // the sums of a heap
        write_steps(indexes, json_.key("stack_key_steps"),
                    [&](size_t at) { return stack_key(rows[at]); });
      }
      json_.key("calls").values(indexes,
                                [&](size_t at) { return numbers_.number_of(rows[at].stack); });
      json_.key("values").object([&] {
        for (size_t position = 0; position < weights_.size(); ++position) {
          const Weight& weight = weights_[position];
          if (!value_of(rows[indexes[0]], weight)) continue;
          write_column(indexes, json_.key(std::to_string(position)),
                       [&](size_t at) { return *value_of(rows[at], weight); });
        }
      });
    });
  }

  void write_samples(const Samples& samples) {
    std::map<EventId, Indexes> by_event;
    for (size_t at = 0; at < samples.size(); ++at) {
      if (is_shown(samples[at])) by_event[samples[at].event].push_back(at);
    }
    for (const auto& [event, indexes] : by_event) {
      write_series(samples, indexes, [&](const Sample& sample, const Weight& weight) {
        // The page adds up wall time from its parts.
        return weight.kind == Weight::Kind::kWall && !weight.is_sum
                   ? std::nullopt
                   : weight_of(sample, weight, profile_);
      });
    }
  }

  void write_growth(const std::vector<MemoryGrowth>& rows) {
    if (std::ranges::count(weights_, Weight::Kind::kRss, &Weight::kind) == 0) return;
    Indexes indexes;
    for (size_t at = 0; at < rows.size(); ++at) {
      if (is_shown(rows[at])) indexes.push_back(at);
    }
    write_series(rows, indexes, [](const MemoryGrowth& growth, const Weight& weight) {
      const int64_t bytes = std::max<int64_t>(growth.bytes, 0);
      return weight.kind == Weight::Kind::kRss ? std::optional(bytes) : std::nullopt;
    });
  }

  void write_sites(const std::vector<HeapSite>& sites, bool are_mappings) {
    Indexes indexes;
    for (size_t at = 0; at < sites.size(); ++at) {
      if (passes_(sites[at].stack)) indexes.push_back(at);
    }
    write_series(sites, indexes,
                 [&](const HeapSite& site, const Weight& weight) -> std::optional<int64_t> {
                   if (weight.kind != Weight::Kind::kHeap) return std::nullopt;
                   if ((weight.figure == HeapFigure::kMapped) != are_mappings) return std::nullopt;
                   const Amount amount = amount_of(site, weight.figure);
                   return amount.samples == 0 ? 0 : amount.weight;
                 });
  }

  bool is_shown(const auto& row) const {
    return window_.contains(row.time_ns) && passes_(row.stack);
  }

  // A span that is not under the filter's functions is still drawn. It has no call, as -1.
  void write_spans(const Thread& thread) {
    Numbers edges_ns, activities, cpus, calls, folded_counts, targets;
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
      calls.push_back(passes_(span.stack) ? int64_t{numbers_.number_of(stack)} : -1);
      targets.push_back(is_waiting(span.state) && span.target != 0 ? number_of_target(thread, span)
                                                                   : -1);
    });
    write_steps(edges_ns, json_.key("edge_steps_ns"));
    json_.key("activities").values(activities, std::identity());
    write_column(cpus, json_.key("cpus"));
    write_column(folded_counts, json_.key("folded_counts"));
    write_column(calls, json_.key("calls"));
    write_column(targets, json_.key("targets"));
  }

  int64_t number_of_target(const Thread& thread, const StateSpan& span) {
    const auto [entry, is_new] =
        target_numbers_.try_emplace(target_key(thread, span), targets_.size());
    if (is_new) targets_.push_back(entry->first);
    return entry->second;
  }

  template <class Point, class BytesOf>
  void write_curve(std::string_view key, const std::vector<Point>& points, BytesOf bytes_of) {
    json_.key(key).object([&] {
      write_steps(points, json_.key("time_steps_us"),
                  [](const Point& point) { return whole_us(point.time_ns); });
      write_steps(points, json_.key("byte_steps"), bytes_of);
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
  Range<int64_t> window_;
  StackFilter passes_;
  PageNumbers& numbers_;
  JsonWriter& json_;
  std::vector<ProcessId> processes_;
  HashMap<ProcessId, size_t> process_numbers_;
  std::vector<std::pair<RunState, WaitKind>> activities_;
  std::vector<TargetKey> targets_;
  HashMap<TargetKey, int64_t> target_numbers_;
};

}  // namespace

void write_html_tracks(const HtmlReport& report, PageNumbers& numbers, JsonWriter& json) {
  TrackWriter(report, numbers, json).write();
}

}  // namespace sonde
