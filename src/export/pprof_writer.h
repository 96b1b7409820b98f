#pragma once

#include "analysis/call_tree.h"
#include "base/writer.h"

namespace sonde {

// pprof's profile.proto, gzipped, with a sample type for each weight that the profile has.
void write_pprof(const Profile& profile, const Weight& default_weight, const Filter& filter,
                 Inlined inlined, Writer& out);

// For a store of profiles: CPU time and waits by process, in as many files as keep each within the
// limits. The bytes are counted before compression.
std::vector<std::string> write_pprof_parts(const Profile& profile, size_t most_samples,
                                           size_t most_bytes);

}  // namespace sonde
