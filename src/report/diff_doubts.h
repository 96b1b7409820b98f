#pragma once

#include "report/diff_report.h"

namespace sonde {

// Sentences on what each verdict rests on, and on what would decide one that is open.
void add_doubts_of_limits(const DiffReport& report, std::vector<std::string>& sentences);

}  // namespace sonde
