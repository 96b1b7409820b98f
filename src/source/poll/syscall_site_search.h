#pragma once

#include <vector>

#include "agent/sampler/sample_channel.h"
#include "os/procfs.h"

namespace sonde {

// The places where a process makes a system call that the agent has to guard: those of its libc,
// which may be part of its program, and then those of Go.
std::vector<SyscallSite> find_syscall_sites(int32_t tid,
                                            const std::vector<MemoryMapping>& mappings);

}  // namespace sonde
