#pragma once

#include "model/profile.h"
#include "object/file_finder.h"

namespace sonde {

// Takes the functions off the frames of each module that was saved without lines, so that
// `symbolicate` looks them up again. A name that is not found again stays as it was.
void reopen_poorly_named_frames(Profile& profile, const FileFinder& finder);

}  // namespace sonde
