#pragma once

#include <span>
#include <string_view>

#include "agent/hook.h"

// The machine code that the heap agent looks for and writes. The processor's folder has it in
// code.cc.

namespace sonde::agent {

// Valgrind's instructions for a client request, which cancel each other out.
extern const std::string_view request_code;
// As long as those, and calls `serve_request`. Empty on failure.
std::string_view call_of_request_entry();
// `request` has a code and its arguments.
void serve_request(const uint64_t* request, const Caller& caller);

// For `place`: jumps to the address in `slot`, which is near. Valid until the next call.
std::string_view jump_through(uint64_t slot, uint64_t place);

}  // namespace sonde::agent
