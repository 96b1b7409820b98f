#pragma once

#include <span>

#include "agent/sampler/sample_channel.h"

namespace sonde::agent {

// Where we were not preloaded, this stands in for the hooks: it sends the system calls that are
// made at these places through `guard_system_call`. Where the system forbids changing code, it does
// nothing. It cannot be undone, but costs only a few instructions once the recording is over. Those
// of libc come before those of Go.
void patch_syscall_sites(std::span<const SyscallSite> sites);
// The same where we were preloaded, if the program is written in Go, which calls no hook.
void patch_go_program();

}  // namespace sonde::agent
