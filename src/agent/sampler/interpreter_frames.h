#pragma once

#include <span>

#include "agent/sampler/sample_channel.h"

namespace sonde::agent {

// Takes up what sonde has said of this process. Returns whether it runs an interpreter.
bool has_interpreter(const SampleChannel& channel);

// Writes those of the calling thread, and returns their size. 0 if it has none.
size_t write_interpreter_frames(std::span<char> buffer);

}  // namespace sonde::agent
