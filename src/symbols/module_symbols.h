#pragma once

#include <memory>

#include "base/diagnostics.h"
#include "model/code.h"
#include "object/file_finder.h"
#include "symbols/symbol_source.h"

namespace sonde {

// The best source of names that could be found for a module.
struct ModuleSymbols {
  std::unique_ptr<SymbolSource> source;  // null if there is none
  SharedObject binary;                   // null if it was not found
  std::string problem;                   // why `source` is null
  Diagnostics diagnostics;
};

// `binary` is the module's file if the caller has it already.
ModuleSymbols open_module_symbols(const Module& module, SharedObject binary,
                                  const FileFinder& finder);

// Null if it was not found, here or on a server.
SharedObject find_module_binary(const Module& module, const FileFinder& finder);

// From this machine, or else from a debuginfod server.
std::optional<std::string> read_source_file(const Module& module, const std::string& path,
                                            const FileFinder& finder);

}  // namespace sonde
