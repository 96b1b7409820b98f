#pragma once

#include <memory>
#include <string>

#include "base/diagnostics.h"
#include "symbols/symbol_source.h"

namespace sonde {

// Reads a Breakpad .sym file, skipping and counting bad lines.
std::unique_ptr<SymbolSource> open_breakpad_source(std::string text, Diagnostics& diagnostics);

}  // namespace sonde
