#pragma once

#include <string>
#include <string_view>

#include "object/elf_file.h"

namespace sonde {

// The id that Breakpad, samply and the Firefox Profiler know a binary by: 33 hex digits.
std::string debug_id_from_build_id(std::string_view build_id);
// Without a build id, it is a hash of the start of the code.
std::string debug_id_of(const ElfFile& file);

}  // namespace sonde
