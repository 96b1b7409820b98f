#include "import/perf_script_source.h"

#include "base/clock.h"
#include "base/error.h"
#include "import/perf_script_events.h"
#include "source/ftrace/text_line.h"
#include "source/tracepoint/own_tids.h"

namespace sonde {
namespace {

// The first integer in `text`, which loses all up to its end.
int32_t take_next_integer(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_of("-0123456789"), text.size()));
  const size_t size = std::min(text.find_first_not_of("-0123456789"), text.size());
  const std::optional<int32_t> number = parse_integer<int32_t>(text.substr(0, size));
  text.remove_prefix(size);
  return number.value_or(0);
}

// With --deltatime, each time counts from the one before. They then start at 0, and often fall.
void put_in_time_order(std::deque<ScriptText::Record>& records) {
  constexpr int64_t kLatestNs = int64_t{1} << 62;
  size_t fall_count = 0;
  for (size_t at = 1; at < records.size(); ++at) {
    fall_count += records[at].time_ns < records[at - 1].time_ns && records[at].time_ns != 0 ? 1 : 0;
  }
  if (fall_count * 10 > records.size() && records[0].time_ns == 0) {
    for (size_t at = 1; at < records.size(); ++at) {
      records[at].time_ns = std::min(records[at].time_ns + records[at - 1].time_ns, kLatestNs);
    }
  } else if (!std::ranges::is_sorted(records, {}, &ScriptText::Record::time_ns)) {
    std::ranges::stable_sort(records, {}, &ScriptText::Record::time_ns);
  }
}

class ScriptSource {
 public:
  using Record = ScriptText::Record;

  ScriptSource(ScriptText text, EventSink& sink, Profile& profile)
      : text_(std::move(text)), sink_(sink), profile_(profile) {}

  void deliver_all() {
    put_in_time_order(text_.records);
    // The time 0 would mean "before the recording", and --reltime starts there.
    if (text_.has_times && !text_.records.empty() && text_.records[0].time_ns == 0) {
      time_shift_ns_ = 1;
    }
    info_ = describe_script(text_, profile_.diagnostics);
    if (info_.events.empty() && !info_.has_switches) fail("it has no samples");
    for (const SampledEvent& event : info_.events) {
      tracepoints_.push_back(tracepoint_named(event.name.substr(event.name.find(':') + 1)));
    }
    if (info_.has_handovers) find_own_tids();
    sink_.begin(info_);
    profile_.recording.loss_is_known = false;  // unless --show-lost-events has shown some
    profile_.coverage.lacks_pids = !text_.has_pids;
    profile_.coverage.lacks_tids = !text_.has_tids;
    for (; !text_.records.empty(); text_.records.pop_front()) deliver(text_.records.front());
    // The last sample stands for a stretch of time too, and the viewer shows none at the very end.
    if (text_.has_times && !info_.has_handovers && !info_.has_switches) {
      profile_.recording.duration_ns += std::max(kNsPerUs, info_.events[0].interval_ns);
    }
  }

 private:
  // A tracepoint's fields have the kernel's own tids, and a line those of perf's pid namespace.
  void find_own_tids() {
    HashMap<int32_t, int32_t> kernels_tids;
    HashSet<std::pair<int32_t, StringId>> checked;
    for (const Record& record : text_.records) {
      if (record.tid <= 0 || !record.fields) continue;
      if (!checked.emplace(record.tid, record.fields).second) continue;
      const std::optional<ScriptSwitch> change = switch_in(text_, record);
      if (!change || change->leaving_tid <= 0) continue;
      if (kernels_tids.try_emplace(record.tid, change->leaving_tid).first->second !=
          change->leaving_tid) {
        fail("its lines have the ids of processes, and not of threads; add tid to perf's -F");
      }
      own_tids_.note(change->leaving_tid, record.tid);
    }
  }

  void deliver(const Record& record) {
    Event event{record.time_ns + time_shift_ns_, record.pid, record.tid, record.cpu};
    if (!text_.has_tids) {
      event.tid = static_cast<int32_t>((record.task_name.index() + 1) % INT32_MAX + 1);
    }
    if (!record.event_name) return deliver_other_record(text_.texts[record.fields], event);
    if (text_.event_names[record.event_name].starts_with("offcpu-time")) {
      return deliver_sleep(record, event);
    }
    const std::optional<Tracepoint> tracepoint = tracepoints_[record.event_name.index()];
    const bool is_scheduling = tracepoint && record.fields && info_.has_handovers;
    // The last switch of a task comes after it has given up its ids.
    if (const auto change =
            is_scheduling && event.tid < 0 ? switch_in(text_, record) : std::nullopt) {
      event.tid = own_tids_.of(change->leaving_tid);
    } else {
      follow_name(record, event);
    }
    event.body = SampleEvent{
        .event_index = record.event_name.index(),
        .period = record.period,
        .callers = record.has_callers ? CallerCoverage::kRecorded : CallerCoverage::kNotRecorded,
        .shows_activity =
            is_scheduling || (info_.sees_all_cpus && info_.has_handovers &&
                              !info_.events[record.event_name.index()].measures_cpu()),
        .named_stack = record.stack.index()};
    sink_.on_event(event);
    if (is_scheduling) deliver_tracepoint(*tracepoint, text_.texts[record.fields], event);
  }

  // Of `perf record --off-cpu`. A total for the whole recording has no time.
  void deliver_sleep(const Record& record, Event& event) {
    constexpr uint64_t kLongestSleepNs = uint64_t{1} << 55;
    if (record.time_ns == 0) event.time_ns = 0;
    follow_name(record, event);
    event.body = OffCpuEvent{{.is_kept = false, .named_stack = record.stack.index()},
                             static_cast<int64_t>(std::min(record.period, kLongestSleepNs))};
    sink_.on_event(event);
  }

  // A new name mostly means an exec. That ends the other threads, so it is assumed only without
  // any.
  void follow_name(const Record& record, Event& event) {
    const std::string_view name = text_.texts[record.task_name];
    if (event.tid < 0) return;
    const auto [entry, is_first] = names_.try_emplace(event.tid, record.task_name);
    if (is_first && text_.has_pids && event.tid != event.pid) pids_with_threads_.insert(event.pid);
    if (!is_first && std::exchange(entry->second, record.task_name) == record.task_name) return;
    // perf writes ":TID" for a name that it does not know.
    if (text_.has_tids && (name.empty() || name.starts_with(':'))) return;
    const bool may_exec = !is_first && event.tid > 0 && !info_.has_handovers &&
                          !info_.has_switches && !pids_with_threads_.contains(event.pid);
    event.body = NameEvent{name.empty() ? "all" : name, may_exec};
    sink_.on_event(event);
  }

  void deliver_tracepoint(Tracepoint tracepoint, std::string_view text, Event& event) {
    TextFields fields({.fields = text}, tracepoint);
    if (!fields.is_complete()) return profile_.diagnostics.count(Damage::kBadLines);
    if (!interpret_tracepoint(tracepoint, fields, event)) return;
    if (std::holds_alternative<NameEvent>(event.body)) return;  // each line has the name
    if (std::holds_alternative<ForkEvent>(event.body)) {
      if (text_.has_pids || own_tids_.differ()) return;
      names_.erase(event.tid);
    }
    if (auto* handover = std::get_if<HandoverEvent>(&event.body)) {
      handover->next_tid = own_tids_.of(handover->next_tid);
    }
    if (auto* wake = std::get_if<WakeEvent>(&event.body)) {
      wake->woken_tid = own_tids_.of(wake->woken_tid);
    }
    sink_.on_event(event);
  }

  // "PERF_RECORD_SWITCH_CPU_WIDE OUT preempt  next pid/tid:  7/8", "PERF_RECORD_LOST lost 12",
  // "PERF_RECORD_FORK(8:8):(7:7)"
  void deliver_other_record(std::string_view text, Event& event) {
    if (text.starts_with("PERF_RECORD_SWITCH") && info_.has_switches) {
      follow_name(text_.records.front(), event);
      SwitchEvent change{contains(text, " OUT"), contains(text, "preempt")};
      if (const size_t ids = text.find("pid/tid:"); ids != std::string_view::npos) {
        text.remove_prefix(ids);
        take_next_integer(text);
        change.other_tid = take_next_integer(text);
      }
      event.body = change;
    } else if (text.starts_with("PERF_RECORD_LOST")) {
      profile_.recording.loss_is_known = true;
      event.body = LossEvent{static_cast<uint64_t>(std::max(take_next_integer(text), 0))};
    } else if (text.starts_with("PERF_RECORD_EXIT") && text_.has_tids) {
      event.body = ExitEvent{};
    } else {
      return;
    }
    sink_.on_event(event);
  }

  ScriptText text_;
  EventSink& sink_;
  Profile& profile_;
  SourceInfo info_;
  int64_t time_shift_ns_ = 0;
  std::vector<std::optional<Tracepoint>> tracepoints_;  // by event
  OwnTids own_tids_;
  HashMap<int32_t, StringId> names_;  // by tid
  HashSet<int32_t> pids_with_threads_;
};

}  // namespace

void read_perf_script(InputFile& input, EventSink& sink, Profile& profile) {
  ScriptSource(read_script_text(input, profile), sink, profile).deliver_all();
}

}  // namespace sonde
