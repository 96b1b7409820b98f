#pragma once

#include <link.h>

// A preloaded library is not in the scope that is searched first for a plug-in opened with
// RTLD_DEEPBIND, nor in that of dlsym with libc's handle, nor in a namespace of dlmopen. All of
// those find libc's own definitions. So the agent points libc's symbols at functions that count.

namespace sonde::agent {

// If no object does, the redirection can wait until the next library is loaded. That spares a short
// process its copy of libc's symbol table.
bool may_look_up_symbols(const r_debug& name_space);

// `index` is the namespace's place in the loader's list. It must be called before the namespace's
// libc is relocated, unless it is the first. Returns false if the system forbids the change.
bool redirect_libc_symbols(const r_debug& name_space, size_t index);

}  // namespace sonde::agent
