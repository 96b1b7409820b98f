#pragma once

#include "base/diagnostics.h"
#include "base/input_file.h"

// Text as editors, shells and other tools save it.

namespace sonde {

// Makes the file read as its writer made it: in UTF-8 without a byte order mark, without the
// terminal's lines above it, and without the web page around a systrace. Windows PowerShell writes
// UTF-16 for `>`. Throws if the text does not match its mark.
void undo_text_forms(InputFile& input, Diagnostics& diagnostics);

// A shell's prompt, or one of perf's messages.
bool is_terminal_line(std::string_view line);
// Keeps those of perf's messages that tell of a loss.
void note_terminal_line(std::string_view line, Diagnostics& diagnostics);

}  // namespace sonde
