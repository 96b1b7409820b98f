#pragma once

#include "model/profile.h"
#include "session/options.h"
#include "source/heap/heap_source.h"

namespace sonde {

// What can keep the agent from seeing a program's heap, said so that no profile looks clean by
// mistake.

// The file that the command would run. Empty if there is none.
std::string path_of_command(const Command& command);

// Throws if the agent cannot get into the program at all.
void refuse_unreachable_program(const Command& command);

// Notes the programs that ran without the agent, and the memory that went past it.
void note_unseen_memory(Profile& profile, const Command& command, const HeapPrograms& programs);

// The same two for --engine valgrind, which gets into more programs, but knows only malloc too.
void refuse_program_for_valgrind(const Command& command);
void note_unseen_by_valgrind(Profile& profile, const Command& command);

}  // namespace sonde
