#pragma once

#include "model/code_files.h"
#include "model/profile.h"
#include "object/file_finder.h"
#include "symbols/symbol_cache.h"
#include "symbols/symbol_preloader.h"

namespace sonde {

// Gives every frame a function, and makes frames for inlined calls. Each distinct address is
// looked up once, and modules are read in parallel. Frames that have a function are left alone.
void symbolicate(Profile& profile, CodeFiles files, const FileFinder& finder,
                 bool add_jit_markers = false, SymbolPreloader* preloader = nullptr,
                 SymbolCache* cache = nullptr);

// Takes the functions off the frames of each module that was saved without lines, so that
// `symbolicate` looks them up again. A name that is not found again stays as it was.
void reopen_poorly_named_frames(Profile& profile, const FileFinder& finder);

}  // namespace sonde
