#pragma once

#include "object/file_finder.h"
#include "session/observer.h"

namespace sonde {

// Fetches through libdebuginfod, which reads its own variables. The library is loaded only here,
// since libcurl and its dependencies would slow every start. Empty, with a note, if it cannot be
// used.
DebuginfodFetch open_debuginfod(Observer& observer);

}  // namespace sonde
