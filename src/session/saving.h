#pragma once

#include "model/profile.h"

namespace sonde {

// As the Firefox Profiler's JSON, gzipped if the path ends in ".gz". Returns the size of the JSON.
size_t save_profile(const Profile& profile, const std::string& path);

}  // namespace sonde
