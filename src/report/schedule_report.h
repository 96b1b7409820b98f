#pragma once

#include <string>
#include <vector>

#include "analysis/schedule_stats.h"
#include "base/writer.h"
#include "report/text_page.h"

namespace sonde {

// It has switches and no samples, so its summary is of the schedule.
inline bool is_scheduler_trace(const Profile& profile) {
  return profile.coverage.switches && profile.events.empty();
}

// Moments of a trace use the trace's own clock, so the user can find them in the file.
inline int64_t own_clock_start_ns(const Profile& profile) {
  return profile.recording.is_imported ? profile.recording.start_clock_ns : 0;
}

// What `sonde analyze` has worked out, for either of its forms.
struct ScheduleReport {
  const Profile& profile;
  ScheduleStats stats;
  size_t most_rows = SIZE_MAX;
  bool shows_nanoseconds = false;
  int64_t clock_start_ns = own_clock_start_ns(profile);  // is added to each moment

  // None unless the profile is merged.
  std::optional<std::string> origin_file(ProcessId id) const {
    const OriginId origin = profile.processes[id].origin;
    return origin ? std::optional(profile.origins[origin].file) : std::nullopt;
  }
  // "NAME (TID)", or "interrupts" for no thread.
  std::string task_name(ThreadId id) const;
  // In seconds, truncated as a trace prints them.
  std::string seconds(int64_t time_ns) const;
  std::string moment_of_longest(const Timing& timing) const;
};

struct ScheduleFinding {
  std::string sentence;
  Subject subject;
};

// The few worst things.
std::vector<ScheduleFinding> schedule_findings(const ScheduleReport& report);

void add_schedule_findings(const ScheduleReport& report, TextPage& page);
// The findings, the CPUs and the busiest tasks: a screenful.
void add_schedule_overview(const ScheduleReport& report, TextPage& page);
void add_schedule_text(const ScheduleReport& report, TextPage& page);
void write_schedule_json(const ScheduleReport& report, Writer& out);

}  // namespace sonde
