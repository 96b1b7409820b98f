#pragma once

#include "base/writer.h"
#include "model/profile.h"

namespace sonde {

// Writes a symbolicated profile as the Firefox Profiler's processed JSON. Returns its size.
size_t write_firefox_profile(const Profile& profile, Writer& out);
// The same into a file, gzipped if the path ends in ".gz".
size_t save_profile(const Profile& profile, const std::string& path);

}  // namespace sonde
