#pragma once

#include "base/writer.h"
#include "model/profile.h"

namespace sonde {

// Writes a symbolicated profile as the Firefox Profiler's processed JSON. Returns its size.
size_t write_firefox_profile(const Profile& profile, Writer& out);

}  // namespace sonde
