#pragma once

#include "model/code_files.h"
#include "model/profile.h"
#include "object/file_finder.h"
#include "symbols/symbol_preloader.h"

namespace sonde {

// Gives every frame a function, and makes frames for inlined calls. Each distinct address is
// looked up once, and modules are read in parallel. Frames that have a function are left alone.
void symbolicate(Profile& profile, CodeFiles files, const FileFinder& finder,
                 bool add_jit_markers = false, SymbolPreloader* preloader = nullptr);

}  // namespace sonde
