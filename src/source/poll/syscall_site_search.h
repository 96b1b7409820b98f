#pragma once

#include <vector>

#include "agent/sampler/sample_channel.h"
#include "base/bytes.h"
#include "os/procfs.h"

namespace sonde {

// The places in x86-64 code where libc makes the system calls that the agent has to guard, and its
// function `syscall` any. Their addresses count from `address`.
std::vector<SyscallSite> find_syscall_sites(Bytes code, uint64_t address);

// Those of a process's libc, which may be part of its program, and then those of Go.
std::vector<SyscallSite> find_syscall_sites(int32_t tid,
                                            const std::vector<MemoryMapping>& mappings);

}  // namespace sonde
