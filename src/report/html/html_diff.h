#pragma once

#include "report/diff_report.h"

namespace sonde {

// The page of a diff: its verdict, a table of all functions, and the differential flame graph.
void write_diff_html(const DiffReport& report, Writer& out);
// The JSON that the page reads.
void write_diff_html_data(const DiffReport& report, Writer& out);

}  // namespace sonde
