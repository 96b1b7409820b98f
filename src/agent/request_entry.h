#pragma once

#include <cstdint>

namespace sonde::agent {

// Returns where the pointer to the code that serves a client request lies, from the thread pointer.
int32_t prepare_request_entry();

}  // namespace sonde::agent
