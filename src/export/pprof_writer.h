#pragma once

#include "analysis/call_tree.h"
#include "base/writer.h"

namespace sonde {

// pprof's profile.proto, gzipped, with a sample type for each weight that the profile has.
void write_pprof(const Profile& profile, const Weight& default_weight, const Filter& filter,
                 Inlined inlined, Writer& out);

}  // namespace sonde
