#pragma once

#include "report/html/html_report.h"
#include "report/html/page_numbers.h"

namespace sonde {

// For each of the page's files, the lines that are on a stack and a few around them. Null for a
// file that was not found.
void write_html_source(const HtmlReport& report, const PageNumbers& numbers, JsonWriter& json);

}  // namespace sonde
