#pragma once

namespace sonde {

// A real limit would leave ThreadSanitizer no room.
void pretend_memory_limit(bool is_limited);

}  // namespace sonde
