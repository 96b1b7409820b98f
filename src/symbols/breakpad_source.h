#pragma once

#include <memory>
#include <string>

#include "base/diagnostics.h"
#include "symbols/symbol_source.h"

namespace sonde {

// Reads a Breakpad .sym file, skipping and counting bad lines. Null unless it is for `debug_id`.
std::unique_ptr<SymbolSource> open_breakpad_source(std::string text, std::string_view debug_id,
                                                   Diagnostics& diagnostics);

}  // namespace sonde
