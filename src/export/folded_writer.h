#pragma once

#include "analysis/call_tree.h"
#include "base/writer.h"

namespace sonde {

// One sorted line for each distinct stack: "THREAD;outermost;...;innermost WEIGHT".
void write_folded(const Profile& profile, const Selection& selection, Inlined inlined, Writer& out);

}  // namespace sonde
