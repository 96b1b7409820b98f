#pragma once

#include "symbols/module_symbols.h"

namespace sonde {

// For a module of macOS or Windows, through the program sonde-llvm. `candidates` are files that may
// be its own. The result has a source, or else a problem.
ModuleSymbols open_llvm_symbols(const Module& module, std::vector<std::string> candidates);

}  // namespace sonde
