#pragma once

#include <memory>

#include "object/file_finder.h"
#include "symbols/symbol_source.h"

namespace sonde {

// Either file may be null, but not both. What is corrupt in them is left out, and reported as the
// source's problem.
std::unique_ptr<SymbolSource> open_elf_source(const SharedObject& binary,
                                              const SharedObject& debug_file,
                                              const FileFinder& finder);

}  // namespace sonde
