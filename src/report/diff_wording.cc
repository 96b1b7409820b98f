#include "report/diff_wording.h"

#include <fmt/format.h>

#include <cmath>

#include "analysis/function_names.h"
#include "base/text.h"
#include "report/units.h"

namespace sonde {

std::string format_figure(Unit unit, double value, bool is_in_full) {
  const int64_t whole = std::llround(std::min(value, 9e18));
  if (unit == Unit::kNanoseconds) return format_duration(whole);
  if (unit == Unit::kMillionths) return format_fraction(static_cast<double>(whole) / kMillion);
  if (unit == Unit::kBytes && !is_in_full) return format_bytes(whole);
  const bool shows_fraction = value < 100 && value != std::round(value);
  return (shows_fraction ? fmt::format("{:.1f}", value) : format_count(whole)) +
         (unit == Unit::kBytes ? " B" : "");
}

std::string format_difference(Unit unit, double difference, bool is_in_full) {
  if (difference == 0) return "0";
  return (difference < 0 ? "-" : "+") + format_figure(unit, std::abs(difference), is_in_full);
}

std::string format_growth(const Change& change) {
  const std::optional<double> percent = change.percent();
  if (!percent) return "new";
  if (*percent != 0 && std::abs(*percent) < 0.05) return *percent < 0 ? "-<0.1%" : "+<0.1%";
  return *percent == 0 ? "0%"
                       : fmt::format("{:+.{}f}%", *percent, std::abs(*percent) < 99.95 ? 1 : 0);
}

std::string format_growth(const FunctionChange& entry) {
  if (entry.is_new()) return "new";
  if (entry.has_vanished()) return "gone";
  return entry.self.percent() ? format_growth(entry.self) : "";
}

std::string describe_total(const Diff& diff) {
  const Unit unit = diff.weight.unit();
  const Change& total = diff.total;
  if (total.difference() == 0) return "no change";
  std::string text = format_difference(unit, total.difference());
  if (total.percent()) text += fmt::format(" ({})", format_growth(total));
  if (total.noise == 0) return text;
  return fmt::format("{}, {} the noise of {}", text, total.is_within_noise() ? "within" : "beyond",
                     format_figure(unit, total.noise));
}

std::string describe_runs(const DiffReport& report, size_t side) {
  const int64_t count = report.sides[side].run_count();
  const int64_t left_out = report.diff->left_out_runs[side];
  if (count == 1) return "";
  return fmt::format("mean of {} runs{}", count - left_out,
                     left_out == 0 ? "" : fmt::format(", without {} far slower", left_out));
}

std::string label_of_change(const Diff& diff, const FunctionChange& entry, size_t width) {
  const auto& names = diff.tree.names();
  const std::string& name = names[entry.name].text;
  if (!entry.callee || names[entry.callee].text.starts_with('_')) return shorten_name(name, width);
  const std::string_view link = entry.is_all_in_callee ? " > " : ", mostly ";
  const std::string callee = shorten_name(names[entry.callee].text, width / 2);
  constexpr size_t kLeastNameWidth = 7;
  if (width < callee.size() + link.size() + kLeastNameWidth) return shorten_name(name, width);
  return fmt::format("{}{}{}", shorten_name(name, width - callee.size() - link.size()), link,
                     callee);
}

std::string caller_of_change(const Diff& diff, const FunctionChange& entry, size_t name_width) {
  if (!entry.caller) return "";
  return (entry.is_all_from_caller ? "from " : "mostly from ") +
         shorten_name(diff.tree.names()[entry.caller].text, name_width);
}

std::string place_of_change(const Diff& diff, const FunctionChange& entry) {
  const JointTree::Name& name = diff.tree.names()[entry.name];
  if (entry.line != 0) return format_source_line(name.file, entry.line);
  return std::string(name.file.empty() ? name.module : base_name(name.file));
}

std::string_view name_of(Verdict::Result result) {
  constexpr std::array kNames = {"passed", "UNDECIDED", "FAILED"};
  return kNames[static_cast<size_t>(result)];
}

std::string subject_of(const Limit& limit) {
  return limit.metric + (limit.function.empty() ? "" : " in " + limit.function);
}

std::string format_limited_figure(const Verdict& verdict, double value) {
  const std::string figure = format_figure(verdict.unit, value, true);
  return verdict.counted.empty() ? figure : fmt::format("{} {}", figure, verdict.counted);
}

std::string format_limited_change(const Verdict& verdict) {
  return verdict.limit.kind == Limit::Kind::kGrowth
             ? format_difference(verdict.unit, verdict.change.difference(), true)
             : format_growth(verdict.change);
}

std::string format_bound(const Verdict& verdict) {
  const Limit& limit = verdict.limit;
  if (limit.kind == Limit::Kind::kSoft) return fmt::format("{:+}%", limit.bound);
  return (limit.kind == Limit::Kind::kGrowth ? "+" : "") +
         format_limited_figure(verdict, limit.bound);
}

std::string describe_verdict(const Verdict& verdict) {
  const Limit& limit = verdict.limit;
  std::string figures = format_limited_figure(verdict, verdict.change.after);
  if (limit.needs_baseline()) {
    figures = fmt::format("{}, from {} to {}", format_limited_change(verdict),
                          format_limited_figure(verdict, verdict.change.before), figures);
  }
  return fmt::format("{}: {}; the limit is {}", subject_of(limit), figures, format_bound(verdict));
}

std::vector<std::string> caveats_of(const DiffReport& report) {
  std::vector<std::string> sentences = report.warnings();
  if (!report.diff) return sentences;
  const Sides& sides = report.sides;
  const bool has_repeats = sides[0].run_count() > 1 && sides[1].run_count() > 1;
  if (report.diff->weight.is_time() && !has_repeats) {
    const auto is_merged = [](const Repeats& side) { return !side.profile().origins.empty(); };
    const std::string_view reason =
        sides[1].has_time_range()               ? "A range of time counts as one run."
        : std::ranges::any_of(sides, is_merged) ? "A merged profile counts as one run."
        : sides[1].order() == RunOrder::kInTurn ? "Allow more than one run."
                                                : "Use --run, or record with --iteration-count 5.";
    sentences.push_back(
        fmt::format("Without repeats, the noise is only that of sampling, and a fixed {:.0f}%. {}",
                    100 * kNoiseOfTime.drift, reason));
  } else if (is_folded(sides[1].profile())) {
    sentences.emplace_back(
        "For the noise, each count of these folded stacks is taken for a sample.");
  }
  return sentences;
}

}  // namespace sonde
