#pragma once

#include <cstdint>

// What the loader has loaded, read from its list. glibc and musl keep that alike, and unlike dlsym
// this needs no libc, takes no lock and leaves no error behind.

namespace sonde::agent {

bool is_loaded_by_glibc();
const char* own_library_path();

// The first definition in the objects that come after ours. Null if there is none.
void* find_next_symbol(const char* name);

// The same in each run of a program with the same libraries, and never 0.
uint64_t signature_of_loaded_code();

}  // namespace sonde::agent
