#pragma once

#include <string>

#include "base/bytes.h"

namespace sonde {

// The GNU build id among ELF notes, in hex. Empty if there is none.
std::string build_id_in_notes(Bytes notes);

// perf pads a shorter id to 20 bytes with zeros, and cuts a longer one there.
bool same_build_id(std::string_view one, std::string_view other);

}  // namespace sonde
