#pragma once

#include "model/profile.h"

namespace sonde {

// Whether it is the main thread of a program that the recording is about. Such a thread polls for
// an answer to its own request, whereas a worker polls for new work.
bool leads_its_program(const Profile& profile, const Thread& thread);

// A condition variable, a semaphore or `poll` serves both to wait for work and to wait in the
// middle of it. This finds the second kind, which is a stall, and makes it a lock or a wait for the
// network. The waits have no labels yet.
void mark_stalls(Profile& profile);

}  // namespace sonde
