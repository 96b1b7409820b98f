#pragma once

#include "base/input_file.h"
#include "model/profile.h"

namespace sonde {

bool looks_like_massif(InputFile& input);

// A file of Valgrind's massif. Its one figure is the bytes at the peak.
Profile read_massif(InputFile& input);

}  // namespace sonde
