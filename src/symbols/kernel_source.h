#pragma once

#include <memory>

#include "symbols/symbol_source.h"

namespace sonde {

// Names the running kernel's addresses up to `highest`. Null if we may not see them.
std::unique_ptr<SymbolSource> open_kernel_source(ModuleOffset highest);

}  // namespace sonde
