#pragma once

#include "analysis/selection.h"
#include "analysis/work_spans.h"

// For the views that take a whole profile: what lies outside is taken away, and times stay as they
// were. Each throws if the filter names what is not there.

namespace sonde {

// Keeps what threads did during their matching spans. Does nothing for an empty filter.
void cut_to_spans(Profile& profile, const SpanFilter& filter);

// Keeps the tasks and the time range of the filter. Does nothing for an empty one.
void cut_to_filter(Profile& profile, const Filter& filter);

}  // namespace sonde
