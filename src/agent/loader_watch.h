#pragma once

#include "agent/process.h"
#include "agent/routing.h"

namespace sonde::agent {

// Patches the objects that were loaded since the last call: their client requests, and the symbols
// of a new libc.
void look_at_new_objects();
// Tells sonde of every object, so that it can say which ones count no accesses.
void list_all_objects();

void on_call_from_loader();

// dlopen is not hooked, because it finds libraries by the run path of its caller. Instead, the
// loader gives itself away: it allocates after it has mapped the last library and before it runs
// any of their code, and it frees after it has unmapped one.
inline void watch_for_loader(const Caller& caller) {
  if (process.loader_code.contains(caller.pc)) [[unlikely]] {
    on_call_from_loader();
  } else if (process.has_unrouted_objects.load(std::memory_order_relaxed)) [[unlikely]] {
    route_new_objects();
  }
}

}  // namespace sonde::agent
