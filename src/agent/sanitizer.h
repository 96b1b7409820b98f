#pragma once

#include <link.h>

#include <optional>

#include "agent/channel.h"

// A sanitizer that replaces malloc must be called by the program directly. It tells new from malloc
// by the entry point, knows the loader's blocks by the return address, and prints its callers in
// its reports. So the agent takes its hooks out of such a program, and counts nothing there.

namespace sonde::agent {

// Nothing for UndefinedBehaviorSanitizer, which has no allocator.
std::optional<Sanitizer> find_sanitizer(const r_debug& loader);

// Sends the calls that are bound to a hook straight to the next definition, and hides the hooks
// from later look-ups. Where the system forbids changing code, they go on passing calls along.
void remove_hooks(const r_debug& loader);

}  // namespace sonde::agent
