#pragma once

#include "report/html/html_report.h"
#include "report/html/page_numbers.h"

namespace sonde {

// The fields of the page's data that it adds up and draws itself: threads with their samples and
// states, processes with their curves, and what they waited on. What the
// filter leaves out is not written.
void write_html_tracks(const HtmlReport& report, PageNumbers& numbers, JsonWriter& json);

}  // namespace sonde
