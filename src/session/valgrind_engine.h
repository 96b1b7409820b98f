#pragma once

#include "session/supervisor.h"

namespace sonde {

// Runs the program under Valgrind's DHAT, and reads DHAT's files.
void record_with_valgrind(const HeapOptions& options, Supervisor& supervisor, Profile& profile);

}  // namespace sonde
