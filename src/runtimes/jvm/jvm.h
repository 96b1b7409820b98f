#pragma once

#include <memory>

#include "runtimes/jit_runtime.h"
#include "runtimes/loaded_binary.h"

namespace sonde::jvm {

// Null unless it is HotSpot. One that was started for the recording is asked to record which line
// each instruction of its compiled code is from.
std::unique_ptr<JitRuntime> open_runtime(int32_t pid, LoadedBinary libjvm, bool is_launched);

}  // namespace sonde::jvm
