#pragma once

#include <string_view>

#include "base/diagnostics.h"
#include "report/text_page.h"
#include "session/observer.h"

namespace sonde {

// Colour only on a terminal, and not if NO_COLOR is set.
TextStyle text_style_for(int fd);

// These write to stderr, and any thread may call them.
void print_to_stderr(std::string_view text);
// One line, after "sonde: ".
void print_note(std::string_view sentence);
void print_notes(const Diagnostics& diagnostics);

// Prints notes. On a terminal it also shows a line of progress, which the next output erases.
Observer& terminal();

// Throws if the write fails.
void print_to_stdout(std::string_view text);

}  // namespace sonde
