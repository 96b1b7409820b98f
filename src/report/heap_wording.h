#pragma once

#include "report/heap_report.h"
#include "report/text_page.h"

namespace sonde {

// The lines that the summary and the report of a heap share.

// Such as "4,096 bytes in 1 block", in the words of the recording's mode.
std::string describe_amount(const Profile& profile, const HeapAmount& amount);
// The program's own function, and the function of libc that it called, if any.
std::string name_site(const Profile& profile, const CallSite& place, size_t width);
// Such as "from load", or empty if the caller says nothing.
std::string name_caller(const Profile& profile, const RankedSite& site, size_t width);
// Such as "db.cpp:31", or else the binary.
std::string locate_site(const Profile& profile, const CallSite& place);

void add_heap_totals(const Profile& profile, const HeapTotals& totals, TextPage& page);

}  // namespace sonde
