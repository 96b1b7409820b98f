#include "source/perf/event_names.h"

#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "os/machine.h"
#include "source/tracepoint/tracepoint_format.h"

namespace sonde {
namespace {

struct NamedEvent {
  std::string name;
  EventCode code;
};

// An event's usual name comes before its aliases.
std::vector<NamedEvent> named_events() {
  std::vector<NamedEvent> events;
  const auto add_in_order = [&](uint32_t type, std::initializer_list<std::string_view> entries) {
    uint64_t config = 0;
    for (std::string_view aliases : entries) {
      while (!aliases.empty()) events.push_back({std::string(take_word(aliases)), {type, config}});
      ++config;
    }
  };
  add_in_order(PERF_TYPE_HARDWARE,
               {"cycles cpu-cycles", "instructions", "cache-references", "cache-misses",
                "branches branch-instructions", "branch-misses", "bus-cycles",
                "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"});
  add_in_order(PERF_TYPE_SOFTWARE,
               {"cpu-clock", "task-clock", "page-faults faults", "context-switches cs",
                "cpu-migrations migrations", "minor-faults", "major-faults", "alignment-faults",
                "emulation-faults", "dummy"});
  uint64_t cache = 0;
  for (const char* name : {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"}) {
    uint64_t operation = 0;
    for (const char* verb : {"load", "store"}) {
      const uint64_t config = cache | operation++ << 8;
      events.push_back({fmt::format("{}-{}s", name, verb), {PERF_TYPE_HW_CACHE, config}});
      events.push_back({fmt::format("{}-{}-misses", name, verb),
                        {PERF_TYPE_HW_CACHE, config | PERF_COUNT_HW_CACHE_RESULT_MISS << 16}});
    }
    ++cache;
  }
  return events;
}

}  // namespace

EventCode event_code_from_name(std::string_view name) {
  for (const NamedEvent& event : named_events()) {
    if (event.name == name) return event.code;
  }
  if (name.starts_with('r')) {
    if (const auto raw = parse_integer<uint64_t>(name.substr(1), 16)) return {PERF_TYPE_RAW, *raw};
  }
  if (contains(name, ":") && !contains(name, "/")) {
    const std::string_view system = take_until(name, ':');
    return {PERF_TYPE_TRACEPOINT, TracepointFormat(read_tracepoint_format(system, name)).id};
  }
  fail(
      "unknown event \"{}\"; try page-faults, context-switches, cache-misses, a raw code such as "
      "r01c2, or a tracepoint such as sched:sched_switch",
      name);
}

std::string event_name_from_code(EventCode code) {
  if (code.is_cycles()) return "cycles";
  for (const NamedEvent& event : named_events()) {
    if (event.code == code) return event.name;
  }
  if (code.type == PERF_TYPE_RAW) return fmt::format("r{:x}", code.config);
  if (code.type == PERF_TYPE_TRACEPOINT) return fmt::format("tracepoint-{}", code.config);
  return fmt::format("event-{}-{:x}", code.type, code.config);
}

}  // namespace sonde
