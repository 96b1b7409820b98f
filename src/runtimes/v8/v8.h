#pragma once

#include <memory>

#include "runtimes/jit_runtime.h"
#include "runtimes/loaded_binary.h"

namespace sonde::v8 {

// Null unless the binary holds the V8 of Node.js.
std::unique_ptr<JitRuntime> open_runtime(int32_t pid, const LoadedBinary& binary);

}  // namespace sonde::v8
