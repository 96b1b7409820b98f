#pragma once

#include <string_view>

// What recordings call the binaries that have no file.

namespace sonde {

inline constexpr std::string_view kKernelPath = "[kernel.kallsyms]";
inline constexpr std::string_view kVdsoPath = "[vdso]";

}  // namespace sonde
