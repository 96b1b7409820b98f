#pragma once

#include <memory>

#include "runtimes/jit_runtime.h"
#include "runtimes/loaded_binary.h"

namespace sonde::dotnet {

// .NET can write a jitdump, but version 10 gives up on it at its first block of stubs, and some
// builds can deadlock while they write one. So its memory and its assemblies are read.
std::unique_ptr<JitRuntime> open_runtime(int32_t pid, const LoadedBinary& libcoreclr);

}  // namespace sonde::dotnet
