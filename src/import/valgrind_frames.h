#pragma once

#include "import/code_builder.h"

// Frames as Valgrind's tools print them.

namespace sonde {

// "0xADDRESS: function (file:line)", with or without a column, or "... (in /path/of/object)".
FrameId parse_valgrind_frame(std::string_view text, CodeBuilder& code);

// Finds the inlined calls among the frames.
StackId add_valgrind_stack(std::span<const FrameId> outermost_first, const Profile& profile,
                           CodeBuilder& code);

}  // namespace sonde
