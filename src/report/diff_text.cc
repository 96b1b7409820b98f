#include <fmt/format.h>

#include "analysis/function_names.h"
#include "base/text.h"
#include "report/diff_wording.h"
#include "report/recording_text.h"
#include "report/units.h"

namespace sonde {
namespace {

constexpr size_t kLabelColumn = 5;
constexpr size_t kPlaceColumn = 6;
constexpr size_t kCallerColumn = 7;

void add_diff_total(const DiffReport& report, TextPage& page) {
  const Diff& diff = *report.diff;
  page.line(fmt::format("{}: {}", weight_title(report.sides[1].profile(), diff.weight),
                        describe_total(diff)),
            Tone::kStrong);
  const auto row = [&](size_t side, const char* name, double figure) {
    return TextPage::Row{name, format_figure(diff.weight.unit(), figure), report.sides[side].file(),
                         describe_runs(report, side)};
  };
  page.table({{}, figures(), {}, details()},
             {row(0, "before", diff.total.before), row(1, "after", diff.total.after)});
}

// The label is left empty, since its room depends on the rest.
TextPage::Row function_row(const Diff& diff, const FunctionChange& entry) {
  const Unit unit = diff.weight.unit();
  return {format_difference(unit, entry.self.difference()),
          format_growth(entry),
          entry.self.is_within_noise() ? "noise" : "",
          format_figure(unit, entry.self.before),
          format_figure(unit, entry.self.after),
          "",
          shorten_name(place_of_change(diff, entry), 20),
          caller_of_change(diff, entry, 18)};
}

// Where the page is narrow, the place and the caller go beneath the function.
void add_change_table(const Diff& diff, const std::vector<const FunctionChange*>& entries,
                      TextPage& page) {
  constexpr size_t kLeastLabelWidth = 20;
  constexpr size_t kGoodLabelWidth = 30;
  const std::vector<TextPage::Column> columns = {
      key_figures("change"), figures(),    faint_figures(), figures("before"),
      figures("after"),      {"function"}, details(),       details()};
  TextRows rows;
  for (const FunctionChange* entry : entries) rows.push_back(function_row(diff, *entry));
  const bool is_narrow = page.room_after(columns, rows) < kGoodLabelWidth;
  const std::vector beside(columns.begin(),
                           is_narrow ? columns.begin() + kLabelColumn : columns.end());
  const size_t room = std::max(page.room_after(beside, rows), kLeastLabelWidth);
  TextRows lines;
  for (size_t at = 0; at < rows.size(); ++at) {
    lines.push_back(rows[at]);
    lines.back()[kLabelColumn] = label_of_change(diff, *entries[at], room);
    if (!is_narrow) continue;
    lines.back().resize(kPlaceColumn);
    std::string details = "  " + rows[at][kPlaceColumn];
    const size_t used =
        details.size() +
        std::string_view(entries[at]->is_all_from_caller ? "  from " : "  mostly from ").size();
    if (!rows[at][kCallerColumn].empty() && used + 8 <= room) {
      details +=
          (trim(details).empty() ? "" : "  ") + caller_of_change(diff, *entries[at], room - used);
    }
    if (!trim(details).empty()) lines.push_back({"", "", "", "", "", cut_to_fit(details, room)});
  }
  page.table(columns, lines);
}

// Changes within the noise are shown only where they are among the largest.
void add_changed_functions(const DiffReport& report, TextPage& page) {
  constexpr size_t kRowsForNoise = 3;
  const Diff& diff = *report.diff;
  const bool shows_all = report.most_rows == SIZE_MAX;
  std::vector<const FunctionChange*> shown;
  std::array<int64_t, 2> hidden_counts{};
  std::array<double, 2> hidden_sums{};
  for (const FunctionChange& entry : diff.functions) {
    if (entry.self.difference() == 0) break;
    const bool is_noise = entry.self.is_within_noise();
    if (shown.size() < report.most_rows &&
        (shows_all || !is_noise || shown.size() < kRowsForNoise)) {
      shown.push_back(&entry);
    } else {
      ++hidden_counts[is_noise];
      hidden_sums[is_noise] += entry.self.difference();
    }
  }
  if (shown.empty()) return;
  page.heading(diff.blame == Blame::kSite ? "BY SITE" : "BY FUNCTION");
  add_change_table(diff, shown, page);
  for (const bool is_noise : {false, true}) {
    if (hidden_counts[is_noise] == 0) continue;
    page.line(fmt::format("  and {} more{}, together {}", format_count(hidden_counts[is_noise]),
                          is_noise ? " within the noise" : "",
                          format_difference(diff.weight.unit(), hidden_sums[is_noise])),
              Tone::kFaint);
  }
}

// Not a table, so long lines wrap.
void add_verdicts(const DiffReport& report, TextPage& page) {
  if (report.verdicts.empty()) return;
  size_t width = 0;
  for (const Verdict& verdict : report.verdicts) {
    width = std::max(width, name_of(verdict.result).size());
  }
  page.heading("LIMITS");
  for (const Verdict& verdict : report.verdicts) {
    page.line(fmt::format("  {:{}}  {}", name_of(verdict.result), width, describe_verdict(verdict)),
              verdict.result == Verdict::Result::kPassed ? Tone::kPlain : Tone::kStrong);
  }
}

void add_verdicts_and_caveats(const DiffReport& report, TextPage& page) {
  add_verdicts(report, page);
  const std::vector<std::string> caveats = caveats_of(report);
  if (!caveats.empty()) page.line();
  for (const std::string& sentence : caveats) page.line(sentence, Tone::kWarning);
}

}  // namespace

void add_diff_text(const DiffReport& report, TextPage& page) {
  if (report.diff) {
    add_diff_total(report, page);
    add_changed_functions(report, page);
  }
  add_verdicts_and_caveats(report, page);
}

void add_diff_overview(const DiffReport& report, TextPage& page) {
  if (report.diff) add_diff_total(report, page);
  add_verdicts_and_caveats(report, page);
}

}  // namespace sonde
