#pragma once

#include <memory>

#include "object/running_kernel.h"
#include "symbols/symbol_source.h"

namespace sonde {

// Names the running kernel's addresses up to `highest`. Null if we may not see them.
// `list` must outlive the result.
std::unique_ptr<SymbolSource> open_kernel_source(KernelSymbolList& list, ModuleOffset highest);

}  // namespace sonde
