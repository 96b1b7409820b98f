#pragma once

#include "import/perf_script_text.h"

namespace sonde {

// What the header and the records of the text say of the recording. An event whose period is known
// only from the header gets it in each record.
SourceInfo describe_script(ScriptText& text, Diagnostics& diagnostics);

// The fields of a record of sched_switch; none for any other.
struct ScriptSwitch {
  int32_t leaving_tid = 0;
  int32_t coming_tid = 0;
};
std::optional<ScriptSwitch> switch_in(const ScriptText& text, const ScriptText::Record& record);

}  // namespace sonde
