#pragma once

#include "analysis/call_tree.h"
#include "base/writer.h"

namespace sonde {

// DHAT's format has access counts for all sites or for none. Those without get zeros, and this as
// their outermost frame.
inline constexpr std::string_view kUncountedAccessesName = "[accesses not counted]";

// Writes a heap profile as Valgrind's DHAT does. All processes and threads become one.
void write_dhat(const Profile& profile, const Filter& filter, Inlined inlined, Writer& out);

}  // namespace sonde
