#pragma once

#include "analysis/call_tree.h"
#include "report/diff_report.h"
#include "report/flame/flame_svg.h"

namespace sonde {

// The selected stacks of all threads together.
FlameGraph make_flame_graph(const Profile& profile, const Selection& selection, Inlined inlined);

// The report must be of two profiles.
FlameGraph make_diff_flame_graph(const DiffReport& report);

}  // namespace sonde
