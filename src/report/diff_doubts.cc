#include "report/diff_doubts.h"

#include <fmt/format.h>

#include "analysis/function_names.h"
#include "analysis/limit_judge.h"
#include "report/diff_wording.h"
#include "report/units.h"

namespace sonde {
namespace {

// In the terms of the limit, as a percentage or an amount.
std::string format_noise_of(const Verdict& verdict) {
  const Change& change = verdict.change;
  if (verdict.limit.kind != Limit::Kind::kSoft || change.before == 0) {
    return format_figure(verdict.unit, change.noise);
  }
  const double percent = 100 * change.noise / change.before;
  return fmt::format("{:.{}f}%", percent, percent < 10 ? 1 : 0);
}

bool was_run_in_turn(const DiffReport& report) {
  return report.sides[1].order() == RunOrder::kInTurn;
}

// The heaviest function that only AFTER has, if there is one.
std::string describe_newcomer(const DiffReport& report) {
  if (!report.diff) return "";
  const FunctionChange* heaviest = nullptr;
  for (const FunctionChange& entry : report.diff->functions) {
    if (!entry.is_new() || entry.total.is_within_noise() ||
        report.diff->tree.names()[entry.name].text.starts_with('[')) {
      continue;
    }
    if (!heaviest || entry.total.after > heaviest->total.after) heaviest = &entry;
  }
  if (!heaviest) return "";
  return fmt::format(", and \"{}\" is new",
                     shorten_name(report.diff->tree.names()[heaviest->name].text, 100));
}

std::string explain_gone_function(const DiffReport& report, const Verdict& verdict) {
  const std::string fact =
      fmt::format("{} has nothing under \"{}\"", report.sides[1].file(), verdict.limit.function);
  if (verdict.result != Verdict::Result::kUndecided) {
    return fact + ", which counts as 0. Was it renamed?";
  }
  return fact + describe_newcomer(report) +
         ". If it was renamed, give a pattern with * that fits both names. If its work is gone, "
         "--ignore-uncounted counts it as 0.";
}

std::string what_would_decide(const DiffReport& report, const Verdict& verdict) {
  if (verdict.limit.metric == kPeakRssMetric) {
    return "More runs would not tell; allow 1 MB or more, as in peak-rss=+1MB.";
  }
  if (!verdict.runs_to_decide) {
    return "It is too near the limit for more runs to tell; steady the work, or move the limit.";
  }
  return fmt::format("About {} runs of each would decide it: {}.",
                     format_count(*verdict.runs_to_decide),
                     was_run_in_turn(report) ? "raise --budget or --max-runs"
                                             : "use --run, or record with --iteration-count");
}

// Empty if there is none.
std::string doubt_of_result(const DiffReport& report, const Verdict& verdict) {
  if (verdict.function_is_gone) return explain_gone_function(report, verdict);
  const std::string subject = subject_of(verdict.limit);
  if (verdict.result == Verdict::Result::kUndecided) {
    return fmt::format("{} is past its limit, but the noise of {} leaves that open. {}", subject,
                       format_noise_of(verdict), what_would_decide(report, verdict));
  }
  if (verdict.is_settled || verdict.result == Verdict::Result::kFailed) return "";
  if (was_run_in_turn(report) && verdict.run_count < kLeastRunsToClear) {
    return fmt::format(
        "A limit that passed on only {} of each could miss a change that strikes seldom.",
        format_counted(verdict.run_count, "run"));
  }
  return fmt::format("{} is within its limit, but the noise of {} could hide a change past it.",
                     subject, format_noise_of(verdict));
}

// Empty if its figures are the ones that a reader expects.
std::string describe_basis(const DiffReport& report, const Verdict& verdict) {
  using enum Verdict::Basis;
  const std::string subject = subject_of(verdict.limit);
  if (verdict.basis == kUsualRuns || verdict.basis == kMedian) {
    return fmt::format("The limit on {} compares {}, since slow runs blur the means.", subject,
                       verdict.basis == kMedian ? "the medians" : "all but the far slower runs");
  }
  if (verdict.is_of_unrecorded_runs) {
    return fmt::format("The limit on {} is judged by {} of each, made without the profiler.",
                       subject, format_counted(verdict.run_count, "further run"));
  }
  const bool table_lacks_runs =
      report.diff && report.diff->left_out_runs != std::array<int64_t, 2>{};
  return table_lacks_runs && verdict.unit == Unit::kNanoseconds
             ? fmt::format("The limit on {} counts the far slower runs too.", subject)
             : "";
}

}  // namespace

void add_doubts_of_limits(const DiffReport& report, std::vector<std::string>& sentences) {
  const auto add = [&](std::string sentence) {
    if (sentence.empty() || std::ranges::count(sentences, sentence) != 0) return;
    sentences.push_back(std::move(sentence));
  };
  for (const Verdict& verdict : report.verdicts) {
    add(describe_basis(report, verdict));
    add(doubt_of_result(report, verdict));
    if (verdict.limit.metric == kLifetimesMetric && verdict.unit == Unit::kNanoseconds &&
        verdict.result != Verdict::Result::kPassed && !verdict.function_is_gone) {
      add(fmt::format(
          "{} is past its limit, but it is a time, which a busy machine makes longer. The limits "
          "of @default leave it out.",
          kLifetimesMetric));
    }
  }
  if (!report.diff && report.sides[1].run_count() > 1) {
    add(fmt::format("Of the {} runs, a time is the mean, and any other figure the highest.",
                    report.sides[1].run_count()));
  }
}

}  // namespace sonde
