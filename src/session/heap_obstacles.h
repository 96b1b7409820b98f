#pragma once

#include "model/profile.h"
#include "object/program_kind.h"
#include "session/options.h"
#include "source/heap/heap_source.h"

namespace sonde {

// Reports what keeps the agent from seeing a heap, so that no profile looks clean by mistake.

// The file that the command would run. Empty if there is none.
std::string path_of_command(const Command& command);

// Throws if the agent cannot get into the program at all.
void refuse_unreachable_program(const Command& command);

// Notes the programs that ran without the agent, and the memory that bypassed it.
void note_unseen_memory(Profile& profile, const Command& command, const HeapPrograms& programs);

// The same checks for Valgrind, which gets into more programs, but also sees only malloc.
void refuse_program_for_valgrind(const ProgramKind& kind);
void note_unseen_by_valgrind(Profile& profile, const Command& command);

}  // namespace sonde
