#pragma once

#include "cli/verb_parser.h"
#include "session/options.h"

// The options of `record` for a recording that is left on.

namespace sonde {

// They join the section at hand, whose remaining options are then rare.
void declare_window_options(VerbParser& parser, WindowOptions& options);
// Call after parsing. Adds what they imply, and throws if they cannot work together.
void complete_window_options(const VerbParser& parser, RecordOptions& options);

// A length of time of which it is worth making a profile.
int64_t parse_window_ns(std::string_view text);

}  // namespace sonde
