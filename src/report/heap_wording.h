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

std::string title_of(const Profile& profile, const Ranking& ranking);
// Of a sampled heap: the truth is within this of the estimate 19 times in 20. Else 0, and "".
int64_t margin_of_estimate_bytes(const HeapRecording& heap, const HeapAmount& amount);
std::string describe_error(const Profile& profile, const HeapAmount& amount);
// Each is from 0 to 1. `count` is at most that of its points.
std::vector<double> heights_of_growth(const Growth& growth, size_t count);
std::string describe_trend(const Profile& profile, const HeapSite& site, const Growth& growth);
// So many bytes, in blocks as large as those that the site keeps.
HeapAmount in_blocks_of(const HeapSite& site, int64_t bytes);
// The frees of blocks from before an attach are not counted, so their successors seem to grow.
void add_turnover_warning(const Profile& profile, std::span<const RankedSite> growing,
                          Range<int64_t> time_ns, TextPage& page);
void add_heap_totals(const Profile& profile, const HeapTotals& totals, TextPage& page);

}  // namespace sonde
