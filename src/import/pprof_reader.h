#pragma once

#include "base/input_file.h"
#include "model/profile.h"
#include "object/file_finder.h"

namespace sonde {

bool looks_like_pprof(InputFile& input);

// Addresses that the file does not name are left for `symbolicate`.
Profile read_pprof(InputFile& input, const FileFinder& finder);

}  // namespace sonde
