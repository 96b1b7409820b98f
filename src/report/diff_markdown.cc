#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <cmath>

#include "analysis/function_names.h"
#include "report/diff_wording.h"
#include "report/markdown.h"
#include "report/recording_text.h"
#include "report/units.h"

namespace sonde {
namespace {

std::string_view subject_of_diff(const Profile& profile) {
  if (!profile.heap) return "profile";
  const HeapMode mode = profile.heap->mode;
  return mode == HeapMode::kHeap ? "heap" : mode == HeapMode::kCopy ? "copies" : "events";
}

// States the verdict, as a reviewer may read no further.
std::string markdown_title(const DiffReport& report) {
  const Repeats& after = report.sides[1];
  const std::string& name = after.profile().recording.name;
  constexpr std::array kOpenings = {"Passed: the", "UNDECIDED: the", "FAILED: the"};
  const std::string_view verdict =
      report.verdicts.empty() ? "The" : kOpenings[static_cast<size_t>(report.result())];
  const std::string_view subject =
      report.other_sides ? "time and heap" : subject_of_diff(after.profile());
  return fmt::format("### {} {} of {}", verdict, subject,
                     markdown_code(name.empty() ? after.file() : name));
}

std::string markdown_verdicts(const DiffReport& report) {
  std::vector<Verdict> verdicts = report.verdicts;
  std::ranges::stable_sort(verdicts, std::greater(), &Verdict::result);
  TextRows rows;
  for (const Verdict& verdict : verdicts) {
    const Limit& limit = verdict.limit;
    const std::string result(name_of(verdict.result));
    const auto figure = [&](double value) {
      return markdown_prose(format_limited_figure(verdict, value));
    };
    rows.push_back({verdict.result == Verdict::Result::kPassed ? result : "**" + result + "**",
                    markdown_code(limit.metric) +
                        (limit.function.empty() ? "" : " in " + markdown_code(limit.function)),
                    limit.needs_baseline() ? figure(verdict.change.before) : "",
                    figure(verdict.change.after),
                    limit.needs_baseline() ? format_limited_change(verdict) : "",
                    markdown_prose(format_bound(verdict))});
  }
  return markdown_table({{"Result"},
                         {"Metric"},
                         figures("Before"),
                         figures("After"),
                         figures("Change"),
                         figures("Limit")},
                        rows);
}

std::string markdown_total(const DiffReport& report) {
  const Diff& diff = *report.diff;
  const Profile& profile = report.sides[1].profile();
  const auto side = [&](size_t index, double figure) {
    const std::string runs = describe_runs(report, index);
    return fmt::format("{} in {}{}", format_figure(diff.weight.unit(), figure),
                       markdown_code(report.sides[index].file()),
                       runs.empty() ? "" : " (" + runs + ")");
  };
  const bool is_of_heap =
      subject_of_diff(profile) == "heap" && diff.weight.figure != HeapFigure::kMapped;
  return fmt::format("**{}{}: {}**, from {} to {}.", is_of_heap ? "Heap " : "",
                     markdown_prose(weight_title(profile, diff.weight)), describe_total(diff),
                     side(0, diff.total.before), side(1, diff.total.after));
}

// Smaller changes only distract, unless they are why a limit failed.
double least_change_to_post(const DiffReport& report) {
  const Change& total = report.diff->total;
  double least = std::max(total.before, total.after) / 1000;
  for (const Verdict& verdict : report.verdicts) {
    if (verdict.result != Verdict::Result::kPassed && verdict.unit == report.diff->weight.unit()) {
      least = std::min(least, std::abs(verdict.change.difference()) / 100);
    }
  }
  return least;
}

void add_markdown_functions(const DiffReport& report, std::vector<std::string>& parts) {
  constexpr size_t kNameWidth = 60;
  const Diff& diff = *report.diff;
  const Unit unit = diff.weight.unit();
  const double least = least_change_to_post(report);
  TextRows rows;
  int64_t hidden_count = 0;
  double hidden_sum = 0;
  for (const FunctionChange& entry : diff.functions) {
    const double difference = entry.self.difference();
    if (difference == 0) break;
    const bool is_minor = entry.self.is_within_noise() || std::abs(difference) < least;
    if (report.most_rows != SIZE_MAX && (is_minor || rows.size() == report.most_rows)) {
      ++hidden_count;
      hidden_sum += difference;
      continue;
    }
    const std::string caller =
        entry.caller ? shorten_name(diff.tree.names()[entry.caller].text, kNameWidth) : "";
    rows.push_back(
        {"**" + format_difference(unit, difference) + "**",
         format_growth(entry) + (entry.self.is_within_noise() ? " (noise)" : ""),
         format_figure(unit, entry.self.before), format_figure(unit, entry.self.after),
         markdown_code(label_of_change(diff, entry, 2 * kNameWidth)),
         markdown_code(place_of_change(diff, entry)),
         (entry.caller && !entry.is_all_from_caller ? "mostly " : "") + markdown_code(caller)});
  }
  if (rows.empty()) return;
  const TextPage::Column label{diff.blame == Blame::kSite ? "Site" : "Function"};
  parts.push_back(
      markdown_table({figures("Change"), figures("%"), figures("Before"), figures("After"), label,
                      details("Where"), details("Called from")},
                     rows));
  if (hidden_count == 0) return;
  parts.push_back(fmt::format("Not shown: {}, together {}.",
                              format_counted(hidden_count, "lesser change"),
                              format_difference(unit, hidden_sum)));
}

}  // namespace

std::string diff_as_markdown(const DiffReport& report) {
  std::vector<std::string> parts{markdown_title(report)};
  if (!report.verdicts.empty()) parts.push_back(markdown_verdicts(report));
  for (const std::string& sentence : caveats_of(report)) {
    parts.push_back("> " + markdown_prose(sentence));
  }
  if (report.diff) {
    parts.push_back(markdown_total(report));
    add_markdown_functions(report, parts);
  }
  return absl::StrJoin(parts, "\n\n") + "\n";
}

}  // namespace sonde
