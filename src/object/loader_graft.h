#pragma once

#include <string>

#include "object/object_file.h"

namespace sonde {

// The content of a copy of a static program that starts through the system's dynamic loader.
// Valgrind's malloc is in a preloaded library, so without a loader DHAT sees no block at all. The
// program still uses only its own libc.
std::string graft_dynamic_loader(const ObjectFile& program);

}  // namespace sonde
