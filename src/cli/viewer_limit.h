#pragma once

#include <cstdint>
#include <string>

namespace sonde {

// If a browser cannot load that much JSON: says so, and how to make a smaller profile of the file
// at `path`, which is empty if there is none.
void warn_if_too_large(uint64_t json_bytes, const std::string& path, bool is_heap);

}  // namespace sonde
