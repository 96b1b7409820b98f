#pragma once

#include <optional>
#include <string>

#include "base/diagnostics.h"
#include "base/input_file.h"
#include "event/event.h"

// The kernel's own tracer, as trace-cmd saves it or as it is printed. Each reader streams one ring
// buffer into `sink`: the named instance, or else the first that has scheduler events. Of a damaged
// trace it delivers what can be read, with a note. It throws if nothing can.

namespace sonde {

bool looks_like_trace_dat(InputFile& input);
void read_trace_dat(InputFile& input, const std::optional<std::string>& instance, EventSink& sink,
                    Diagnostics& diagnostics);

bool looks_like_trace_text(InputFile& input);
void read_trace_text(InputFile& input, const std::optional<std::string>& instance, EventSink& sink,
                     Diagnostics& diagnostics);

}  // namespace sonde
