#include "import/perf_script_events.h"

#include "base/clock.h"
#include "base/text.h"
#include "source/ftrace/text_line.h"

namespace sonde {
namespace {

using Record = ScriptText::Record;

// "cpu_core/cycles/Pu" and "cycles:Pu" both have the modifiers "Pu".
struct EventSpelling {
  explicit EventSpelling(std::string_view name) : base(name) {
    if (const size_t last = name.rfind('/'); last != std::string_view::npos) {
      modifiers = name.substr(last + 1);
      const std::string_view first = take_until(name, '/');
      base = take_until(name, '/');
      base = base.empty() || contains(base, "=") ? first : base;
    }
    if (const size_t colon = base.rfind(':');
        colon != std::string_view::npos && is_all_of(base.substr(colon + 1), "ukhIGHpPSDWeb")) {
      modifiers = base.substr(colon + 1);
      base = base.substr(0, colon);
    }
  }

  bool is_clock() const { return base == "cpu-clock" || base == "task-clock"; }
  bool is_cycles() const { return base == "cycles" || base == "cpu-cycles"; }
  bool has_user() const { return contains(modifiers, "u") || !contains(modifiers, "k"); }
  bool has_kernel() const { return contains(modifiers, "k") || !contains(modifiers, "u"); }

  std::string_view base;
  std::string_view modifiers;
};

// From "KEY : VALUE".
std::string_view header_value(const ScriptText& text, std::string_view key) {
  for (std::string_view line : text.header) {
    if (trim(take_until(line, ':')) == key) return trim(line);
  }
  return {};
}

struct Rate {
  int64_t value = 0;
  bool is_frequency = false;  // else a period
};

// An old header has the rate only in its command line.
Rate rate_in_header(const ScriptText& text, std::string_view event_name) {
  constexpr std::string_view kRateKey = "sample_freq } = ";
  const std::string name_field = fmt::format("name = {},", event_name);
  for (const std::string_view line : text.header) {
    const size_t at = line.find(kRateKey);
    if (!line.starts_with("event") || !contains(line, name_field) || at == std::string_view::npos) {
      continue;
    }
    std::string_view value = line.substr(at + kRateKey.size());
    return {parse_integer<int32_t>(take_until(value, ',')).value_or(0),
            contains(line, " freq = 1")};
  }
  std::string_view words = header_value(text, "cmdline");
  while (!words.empty() && take_word(words) != "record") continue;
  // It ends at the program, whose own options mean something else.
  for (std::string_view word; (word = take_word(words)).starts_with('-') && word != "--";) {
    const bool has_value =
        word == "--call-graph" || (word.size() == 2 && contains("CFGcemoptu", word.substr(1)));
    const std::string_view value =
        has_value ? take_word(words) : word.substr(std::min<size_t>(2, word.size()));
    if (word.starts_with("-F")) return {parse_integer<int32_t>(value).value_or(0), true};
  }
  return {};
}

size_t count_events_in_header(const ScriptText& text) {
  return std::ranges::count_if(text.header, [](const std::string& line) {
    return line.starts_with("event : name = ") && !line.starts_with("event : name = dummy");
  });
}

// With -F -event, a header may still name the only one.
std::string name_of_event(const ScriptText& text, std::string_view printed) {
  if (!printed.empty() || count_events_in_header(text) != 1) return repair_utf8(printed);
  std::string_view value = header_value(text, "event");
  take_until(value, '=');
  return repair_utf8(trim(take_until(value, ',')));
}

// By event; 0 for one whose lines have none. The periods of a group's leader vary a little.
std::vector<uint64_t> find_usual_periods(const ScriptText& text) {
  constexpr size_t kEnoughPeriods = 99;
  std::vector<std::vector<uint64_t>> first_periods(text.event_names.size());
  for (const Record& record : text.records) {
    if (!record.event_name) continue;
    std::vector<uint64_t>& periods = first_periods[record.event_name.index()];
    if (periods.size() < kEnoughPeriods) periods.push_back(record.period);
  }
  std::vector<uint64_t> usual;
  for (std::vector<uint64_t>& periods : first_periods) {
    std::ranges::sort(periods);
    usual.push_back(periods.empty() ? 0 : periods[periods.size() / 2]);
  }
  return usual;
}

class EventDescriber {
 public:
  EventDescriber(const ScriptText& text, Diagnostics& diagnostics)
      : text_(text), diagnostics_(diagnostics) {
    for (const std::string& name : text.event_names) {
      has_clock_ |= EventSpelling(name_of_event(text, name)).is_clock();
    }
  }

  // `period` is the usual printed one, or 0. It becomes what each record is to get: 0 for its own.
  SampledEvent describe(std::string_view printed_name, uint64_t& period) {
    constexpr size_t kMostEventsWithRates = 256;  // each takes a pass over the header
    const std::string name = name_of_event(text_, printed_name);
    const uint64_t printed_period = std::exchange(period, 0);
    if (name.empty()) return describe_unnamed(printed_period, period);
    const EventSpelling spelling(name);
    const Rate rate = ++count_ <= kMostEventsWithRates ? rate_in_header(text_, name) : Rate();
    const int64_t interval = rate.value <= 0     ? 0
                             : rate.is_frequency ? kNsPerSecond / rate.value
                                                 : rate.value;
    const bool has_steady_period = interval != 0 && (spelling.is_clock() || !rate.is_frequency);
    if (printed_period == 0) period = has_steady_period ? interval : 1;
    // perf records each hit of a tracepoint, and prints no period for it.
    if (printed_period == 0 && !has_steady_period && !contains(spelling.base, ":")) {
      diagnostics_.note(
          fmt::format("The text has no periods of {}, so only its samples are counted. `perf "
                      "script -F +period` adds them.",
                      name));
      return {"samples of " + name};
    }
    using enum SampledEvent::CpuTime;
    // Two events must not both count the same time.
    const bool overlaps =
        (times_user_ && spelling.has_user()) || (times_kernel_ && spelling.has_kernel());
    if (spelling.is_clock() && !overlaps) {
      times_user_ |= spelling.has_user();
      times_kernel_ |= spelling.has_kernel();
      return {name, kPeriod,
              interval != 0 ? interval
                            : static_cast<int64_t>(std::min<uint64_t>(printed_period, INT32_MAX))};
    }
    if (!spelling.is_cycles() || has_clock_ || !spelling.has_user()) return {name};
    if (interval == 0) {
      diagnostics_.note(
          fmt::format("The text does not give the rate of {}, so its figures are no times. `perf "
                      "script --header` adds it.",
                      name));
    }
    const bool is_timed = rate.is_frequency && interval != 0 && text_.has_times && text_.has_tids;
    return is_timed ? SampledEvent{name, kEstimated, interval} : SampledEvent{name};
  }

 private:
  // The periods of different events cannot be added up.
  SampledEvent describe_unnamed(uint64_t printed_period, uint64_t& period) {
    const bool are_several = count_events_in_header(text_) > 1;
    if (printed_period != 0 && !are_several) return {"events"};
    if (are_several) {
      diagnostics_.note(
          "The text does not say which event each sample is of. `perf script -F +event` adds "
          "that.");
    }
    period = 1;
    return {"samples of any event"};
  }

  const ScriptText& text_;
  Diagnostics& diagnostics_;
  size_t count_ = 0;
  bool has_clock_ = false;
  bool times_user_ = false;
  bool times_kernel_ = false;
};

void describe_events(ScriptText& text, SourceInfo& info, Diagnostics& diagnostics) {
  std::vector<uint64_t> periods = find_usual_periods(text);
  EventDescriber describer(text, diagnostics);
  for (const std::string& name : text.event_names) {
    info.events.push_back(describer.describe(name, periods[info.events.size()]));
  }
  for (Record& record : text.records) {
    if (!record.event_name) continue;
    if (const uint64_t period = periods[record.event_name.index()]) record.period = period;
  }
  const bool has_time = std::ranges::any_of(info.events, &SampledEvent::measures_cpu);
  info.kernel_sampled = std::ranges::any_of(info.events, [&](const SampledEvent& event) {
    return (event.measures_cpu() || !has_time) && EventSpelling(event.name).has_kernel();
  });
}

// Only where all tasks are recorded is each that comes to a CPU the next to leave it.
bool follows_whole_cpus(const ScriptText& text) {
  constexpr size_t kEnoughSwitches = 10'000;
  HashMap<int32_t, int32_t> tids_by_cpu;
  size_t count = 0;
  size_t break_count = 0;
  for (auto at = text.records.begin(); at != text.records.end() && count < kEnoughSwitches; ++at) {
    const std::optional<ScriptSwitch> change = switch_in(text, *at);
    if (!change) continue;
    if (change->leaving_tid == 0) return true;
    const auto [entry, is_first] = tids_by_cpu.try_emplace(at->cpu, change->leaving_tid);
    count += is_first ? 0 : 1;
    break_count += std::exchange(entry->second, change->coming_tid) != change->leaving_tid ? 1 : 0;
  }
  return break_count * 20 < count;
}

void describe_scheduling(const ScriptText& text, SourceInfo& info) {
  const auto has_event = [&](std::string_view name) {
    return std::ranges::count(info.events, name, &SampledEvent::name) != 0;
  };
  bool has_wide_switches = false;
  for (const Record& record : text.records) {
    info.has_cpus |= record.cpu != kUnknownCpu;
    if (!record.fields || !text.has_times || !text.has_tids) continue;
    const std::string_view fields = text.texts[record.fields];
    info.has_handovers = info.has_handovers || switch_in(text, record);
    info.has_switches |= fields.starts_with("PERF_RECORD_SWITCH");
    has_wide_switches |= fields.starts_with("PERF_RECORD_SWITCH_CPU_WIDE");
  }
  info.has_wakeups =
      info.has_handovers && (has_event("sched:sched_waking") || has_event("sched:sched_wakeup"));
  info.sees_all_cpus =
      info.has_cpus && (has_wide_switches || (info.has_handovers && follows_whole_cpus(text)));
}

}  // namespace

std::optional<ScriptSwitch> switch_in(const ScriptText& text, const Record& record) {
  if (!record.fields || text.event_names[record.event_name] != "sched:sched_switch") {
    return std::nullopt;
  }
  const TextFields fields({.fields = text.texts[record.fields]}, Tracepoint::kSwitch);
  if (!fields.is_complete()) return std::nullopt;
  return ScriptSwitch{
      static_cast<int32_t>(fields.number(fields.has(Field::kTid) ? Field::kTid : Field::kPrevTid)),
      static_cast<int32_t>(fields.number(Field::kNextTid))};
}

SourceInfo describe_script(ScriptText& text, Diagnostics& diagnostics) {
  SourceInfo info{.where = RecordedWhere::kElsewhere,
                  .sampler = "perf",
                  .arch_name = repair_utf8(header_value(text, "arch")),
                  .host = repair_utf8(header_value(text, "hostname"))};
  if (const std::string_view release = header_value(text, "os release"); !release.empty()) {
    info.system = "Linux " + repair_utf8(release);
  }
  describe_events(text, info, diagnostics);
  describe_scheduling(text, info);
  return info;
}

}  // namespace sonde
