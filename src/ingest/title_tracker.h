#pragma once

#include <deque>

#include "ingest/options.h"
#include "ingest/task_state.h"
#include "model/profile.h"

namespace sonde {

// Names live processes by the titles that they write over their command lines, as the processes of
// PostgreSQL and nginx do to show their roles. The kernel reports no such change, so it is looked
// for while a process is active.
class TitleTracker {
 public:
  TitleTracker(Profile& profile, const IngestOptions& options)
      : profile_(profile),
        keeps_whole_titles_(options.arguments_in_name != 0),
        is_wanted_(!profile.recording.is_imported &&
                   options.kept_arguments != KeptArguments::kNone) {}

  void on_activity(ProcessState& process, int64_t time_ns) {
    if (is_wanted_ && time_ns >= process.next_title_ns) read_title(process, time_ns);
  }
  // Names change only now, since a new thread or process starts with the name of its parent.
  void finish(const std::deque<ProcessState>& processes);

 private:
  struct Title {
    std::string task_name;  // at the time
    std::string text;
  };

  void read_title(ProcessState& process, int64_t time_ns);
  void take_title(const ProcessState& process);
  const std::string* own_title_of(const ProcessState& process) const;

  Profile& profile_;
  const bool keeps_whole_titles_;
  const bool is_wanted_;
  HashMap<ProcessId, Title> titles_;
};

}  // namespace sonde
