#pragma once

#include <optional>
#include <string_view>

#include "source/tracepoint/tracepoint_events.h"

namespace sonde {

// No clock of a trace reads more.
inline constexpr uint64_t kLatestTraceSeconds = 4'000'000'000;

// Such as "12.000345", without a loss of digits. INT64_MAX if it is later than any clock.
std::optional<int64_t> parse_trace_seconds_ns(std::string_view text);

// One event, as tracefs or `trace-cmd report` prints it:
//   [INSTANCE:] NAME-TID [(PID)] [CPU] [FLAGS] SECONDS: EVENT: FIELDS
// or, with `trace-cmd report -l`, with the flags joined to a CPU that has no brackets.
struct TraceLine {
  std::string_view instance;
  std::string_view task_name;
  std::string_view event_name;
  std::string_view fields;
  Event context;
  bool in_interrupt = false;
  bool counts_ticks = false;  // the time has no unit, and is taken for nanoseconds
};
std::optional<TraceLine> parse_trace_line(std::string_view line);

// "CPU:1 [LOST 12 EVENTS]", "CPU:1 [12 EVENTS DROPPED]", or "##### CPU 1 buffer started ####" where
// older events were overwritten. It has no time.
std::optional<Event> parse_loss_line(std::string_view line);

// From "# entries-in-buffer/entries-written: 391/546   #P:2". It is 0 for any other line.
uint64_t parse_overwritten_count(std::string_view line);

// The fields of a line, as "key=value" or in the short forms of trace-cmd's plugins.
class TextFields {
 public:
  TextFields(const TraceLine& line, Tracepoint tracepoint);

  // Whether the line has the fields that its tracepoint needs.
  bool is_complete() const { return is_complete_; }
  bool has(Field field) const { return !text(field).empty(); }
  std::string_view text(Field field) const { return values_[static_cast<size_t>(field)]; }
  int64_t number(Field field) const;
  RunState state() const;
  bool in_interrupt() const { return in_interrupt_; }

 private:
  void set(Field field, std::string_view value) { values_[static_cast<size_t>(field)] = value; }
  void read_pairs(std::string_view fields);
  void read_short_task(std::string_view task, Field name, Field tid);

  std::array<std::string_view, kFieldNames.size()> values_;
  bool in_interrupt_;
  bool is_complete_ = true;
};

}  // namespace sonde
