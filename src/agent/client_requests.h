#pragma once

#include <span>

#include "agent/loaded_object.h"

namespace sonde::agent {

// A Valgrind client request is a run of instructions that has no effect. This turns each one in
// `object` into a call of ours. No thread may have run the object's code yet.
void patch_client_requests(const LoadedObject& object, std::span<char> path_buffer);

}  // namespace sonde::agent
