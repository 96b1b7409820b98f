#pragma once

#include <cstdint>

// What sonde asks of the kernel for itself, and must not pass on to a program.

namespace sonde {

// Raises our limit on open files as far as we may, and returns it.
uint64_t raise_open_file_limit();
// Our RLIMIT_AS, which programs inherit. RLIM_INFINITY if there is none.
uint64_t address_space_limit_bytes();
// Asks the scheduler to run the calling thread soon after it wakes. Privilege makes it sooner.
void request_prompt_wakeups();
// Undoes the raising and the request, for a program that we start. Safe between fork and exec.
void restore_limit_and_priority();

}  // namespace sonde
