#pragma once

#include <deque>

#include "base/input_file.h"
#include "event/event.h"
#include "model/profile.h"

namespace sonde {

// What the text of `perf script` holds. Its events can be described only when all of it is read.
struct ScriptText {
  // A sample, or one of the records that --show-switch-events and the like add.
  struct Record {
    int64_t time_ns = 0;
    uint64_t period = 0;  // 0 if it is not printed
    int32_t pid = kUnknownTask;
    int32_t tid = kUnknownTask;
    int32_t cpu = kUnknownCpu;
    StringId task_name;
    StringId event_name;  // none unless it is a sample
    StringId fields;      // of a tracepoint that sonde knows, or of another record
    StackId stack;
    bool has_callers = false;
  };

  std::deque<Record> records;
  StringTable event_names;
  StringTable texts;
  std::vector<std::string> header;  // what --header adds, without the "#"
  bool has_times = false;
  bool has_tids = false;
  bool has_pids = false;
};

bool looks_like_perf_script(InputFile& input);
// Without those, its lines could be ftrace's, which joins each id to the name by a dash.
bool has_ids_of_perf_script(InputFile& input);

// Adds the stacks to `profile`, and notes what it skips.
ScriptText read_script_text(InputFile& input, Profile& profile);

}  // namespace sonde
