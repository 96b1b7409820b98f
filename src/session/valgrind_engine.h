#pragma once

#include "session/program_run.h"

namespace sonde {

// Runs the program under Valgrind's DHAT, and reads what that wrote.
void record_with_valgrind(const HeapOptions& options, ProgramRun& program, Profile& profile);

}  // namespace sonde
