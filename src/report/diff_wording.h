#pragma once

#include "report/diff_report.h"

// The words and figures that a diff's text and its Markdown share.

namespace sonde {

// `is_in_full` gives exact bytes: one can break a limit.
std::string format_figure(Unit unit, double value, bool is_in_full = false);
std::string format_difference(Unit unit, double difference, bool is_in_full = false);
// A percentage, or "new".
std::string format_growth(const Change& change);
std::string format_growth(const FunctionChange& entry);

// Such as "+12 ms (+5.0%), beyond the noise of 3 ms".
std::string describe_total(const Diff& diff);
// Such as "mean of 5 runs". Empty for one run.
std::string describe_runs(const DiffReport& report, size_t side);
// The function, with the library call that accounts for the change.
std::string label_of_change(const Diff& diff, const FunctionChange& entry, size_t width);
// Such as "from main", or "mostly from main" if the row has other callers too. Empty if none.
std::string caller_of_change(const Diff& diff, const FunctionChange& entry, size_t name_width);
// A line, a file or a module.
std::string place_of_change(const Diff& diff, const FunctionChange& entry);

std::string_view name_of(Verdict::Result result);
// Such as "cpu in parse".
std::string subject_of(const Limit& limit);
// In the verdict's unit.
std::string format_limited_figure(const Verdict& verdict, double value);
std::string format_limited_change(const Verdict& verdict);
std::string format_bound(const Verdict& verdict);
// Such as "blocks: 5,001; the limit is 5,000".
std::string describe_verdict(const Verdict& verdict);

// The report's warnings, and what its noise rests on.
std::vector<std::string> caveats_of(const DiffReport& report);

}  // namespace sonde
