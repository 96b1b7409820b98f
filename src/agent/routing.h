#pragma once

#include "agent/mailbox.h"

// A preloaded agent gets the program's calls by the order of symbols. An attached one has to point
// each object's slots at its hooks, and back again.

namespace sonde::agent {

// Finds what the hooks lead to. False if the program has its allocator in itself, and so calls it
// through no slot.
bool find_routes();
void route_to_hooks(Mailbox& mailbox);
void route_to_allocator(Mailbox& mailbox);
// For those that were loaded since. It waits for the loader's lock, so not for the loader's calls.
void route_new_objects();

// For a preloaded agent that will watch no bytes, before the program starts: its calls of memcpy
// and its kin then skip our hooks.
void bypass_byte_hooks();

}  // namespace sonde::agent
