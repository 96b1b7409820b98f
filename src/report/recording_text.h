#pragma once

#include "analysis/selection.h"
#include "report/text_page.h"

// The lines that open and close both the summary and a report.

namespace sonde {

// The labels of a pprof file take the place of threads.
std::string_view title_of_threads(const Profile& profile);
// The command, or else the name, on one line.
std::string recording_title(const Recording& recording);

// What ran, how it ended and how much it used.
void add_headline(const Profile& profile, const Selection& selection, TextPage& page);

// How far the figures can be trusted: what was cut, lost, unnamed or not recorded.
void add_caveats(const Profile& profile, const Selection& selection, TextPage& page);

// Says that the stacks which made RSS grow are not those that leak.
void add_rss_caveat(TextPage& page);

// The counts of what was lost or skipped, and the notes.
std::vector<std::string> describe_damage(const Diagnostics& diagnostics);
void add_damage(const Diagnostics& diagnostics, TextPage& page);

// Such as "CPU" or "page-faults".
std::string weight_title(const Profile& profile, const Weight& weight);

}  // namespace sonde
