#pragma once

#include "base/input_file.h"
#include "model/profile.h"
#include "object/file_finder.h"

// The two formats that gperftools writes, which are older than pprof's. Each has bare addresses,
// and then a copy of /proc/self/maps. They are left for `symbolicate`.

namespace sonde {

bool looks_like_gperftools(InputFile& input);
Profile read_gperftools(InputFile& input, const FileFinder& finder);

}  // namespace sonde
