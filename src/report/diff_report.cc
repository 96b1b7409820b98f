#include "report/diff_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/blind_spots.h"
#include "analysis/function_names.h"
#include "analysis/limit_judge.h"
#include "report/diff_wording.h"
#include "report/units.h"

namespace sonde {
namespace {

std::string describe_method(const Profile& profile) {
  const Recording& recording = profile.recording;
  if (profile.heap) return fmt::format("by {}", profile.heap->maker());
  if (recording.sampler.empty()) return "by another tool";
  if (recording.sampler == kPollingSampler) return "by polling";
  return recording.kernel_sampled == false ? "in user space only" : "with the kernel";
}

bool misses_kernel_time(const DiffReport& report, const Repeats& side) {
  const Recording& recording = side.profile().recording;
  const bool is_about_a_part =
      (side.is_filtered() && report.diff && report.diff->weight.has_cpu()) ||
      std::ranges::any_of(report.verdicts, [&](const Verdict& verdict) {
        return verdict.unit == Unit::kNanoseconds &&
               (side.is_filtered() || !verdict.limit.function.empty());
      });
  return is_about_a_part && side.profile().has_only_user_time() && recording.outcome &&
         recording.outcome->system_ns > recording.outcome->user_ns / 10;
}

bool has_limit_on(const DiffReport& report, std::string_view metric) {
  return std::ranges::any_of(report.verdicts, [&](const Verdict& verdict) {
    return verdict.limit.metric == metric && verdict.limit.function.empty();
  });
}

// A program can take far more memory while its heap stays as it was.
void add_other_memory(const DiffReport& report, std::vector<std::string>& sentences) {
  const auto add_if_notable = [&](std::string_view subject, double before, double after,
                                  double least_bytes, std::string_view advice) {
    if (std::abs(after - before) < std::max(least_bytes, before / 10)) return;
    sentences.push_back(fmt::format(
        "{} {} from {} to {}. {}", subject, after > before ? "grew" : "fell",
        format_figure(Unit::kBytes, before), format_figure(Unit::kBytes, after), advice));
  };
  const Sides& sides = report.sides;
  const auto has_mappings = [](const Repeats& side) {
    return std::ranges::count(available_weights(side.profile()), "mapped", &Weight::name) != 0;
  };
  if (std::ranges::all_of(sides, has_mappings) && report.diff->weight.name != "mapped" &&
      !has_limit_on(report, "mapped")) {
    const auto mapped = [&](size_t side) {
      return measure_total(sides, side, find_weight(sides[side], "mapped")).noise.total;
    };
    add_if_notable("Memory mapped outside the heap", mapped(0), mapped(1), 1e6,
                   "See --weight mapped, and --limit mapped=5%.");
  }
  const int64_t before_bytes = peak_rss_bytes(sides[0].profile());
  const int64_t after_bytes = peak_rss_bytes(sides[1].profile());
  if (before_bytes != 0 && after_bytes != 0 && !sides[1].is_filtered() &&
      !has_limit_on(report, kPeakRssMetric)) {
    add_if_notable("Peak RSS", static_cast<double>(before_bytes), static_cast<double>(after_bytes),
                   4e6, "See --limit peak-rss=5%.");
  }
}

void add_doubts_of_side(const DiffReport& report, const Repeats& side,
                        std::vector<std::string>& sentences) {
  const Profile& profile = side.profile();
  if (const int status = profile.recording.outcome.value_or(Outcome()).shell_status()) {
    sentences.push_back(
        fmt::format("In {} the program ended with status {}, and may not have done all its work.",
                    side.file(), status));
  }
  for (const std::string& note : notes_of_blind_spots(profile)) {
    sentences.push_back(fmt::format("{}: {}", side.file(), note));
  }
  if (misses_kernel_time(report, side)) {
    sentences.push_back(fmt::format(
        "{} has {} of kernel time that was not sampled. It counts only for the whole program.",
        side.file(), format_duration(profile.recording.outcome->system_ns / side.run_count())));
  }
  if (const auto lost = static_cast<int64_t>(profile.diagnostics.lost())) {
    sentences.push_back(fmt::format("{} lost {}, so its figures are low.", side.file(),
                                    format_counted(lost, "record")));
  }
}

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
  const auto& names = report.diff->tree.names();
  const FunctionChange* heaviest = nullptr;
  for (const FunctionChange& entry : report.diff->functions) {
    const bool is_label = names[entry.name].text.starts_with('[');
    if (!entry.is_new() || entry.total.is_within_noise() || is_label) continue;
    if (!heaviest || entry.total.after > heaviest->total.after) heaviest = &entry;
  }
  if (!heaviest) return "";
  return fmt::format(", and \"{}\" is new", shorten_name(names[heaviest->name].text, 100));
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

// Empty if no doubt.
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

// Empty if the verdict rests on the expected figures.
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

// Sentences on what each verdict rests on, and on what would decide one that is open.
void add_doubts_of_limits(const DiffReport& report, std::vector<std::string>& sentences) {
  for (const Verdict& verdict : report.verdicts) {
    sentences.push_back(describe_basis(report, verdict));
    sentences.push_back(doubt_of_result(report, verdict));
    if (verdict.limit.metric == kLifetimesMetric && verdict.unit == Unit::kNanoseconds &&
        verdict.result != Verdict::Result::kPassed && !verdict.function_is_gone) {
      sentences.push_back(fmt::format(
          "{} is past its limit, but it is a time, which a busy machine makes longer. The limits "
          "of @default leave it out.",
          kLifetimesMetric));
    }
  }
  if (!report.diff && report.sides[1].run_count() > 1) {
    sentences.push_back(
        fmt::format("Of the {} runs, a time is the mean, and any other figure the highest.",
                    report.sides[1].run_count()));
  }
}

}  // namespace

Verdict::Result DiffReport::result() const {
  if (verdicts.empty()) return Verdict::Result::kPassed;
  return std::ranges::max_element(verdicts, {}, &Verdict::result)->result;
}

std::vector<std::string> DiffReport::warnings() const {
  std::vector<std::string> sentences;
  for (const Repeats& side : std::span(sides).last(diff ? 2 : 1)) {
    add_doubts_of_side(*this, side, sentences);
  }
  if (other_sides) {
    for (const Repeats& side : *other_sides) add_doubts_of_side(*this, side, sentences);
  }
  if (diff) add_other_memory(*this, sentences);
  add_doubts_of_limits(*this, sentences);
  // Runs, sides and limits can give the same doubt several times, or an empty one.
  HashSet<std::string> seen{""};
  std::erase_if(sentences, [&](const std::string& text) { return !seen.insert(text).second; });
  const Profile& before = sides[0].profile();
  const Profile& after = sides[1].profile();
  if (describe_method(before) != describe_method(after)) {
    sentences.push_back(fmt::format("{} was recorded {}, but {} {}.", sides[0].file(),
                                    describe_method(before), sides[1].file(),
                                    describe_method(after)));
  }
  if (before.origins.size() != after.origins.size()) {
    const auto describe = [](const Repeats& side) {
      const size_t count = side.profile().origins.size();
      return count == 0 ? fmt::format("{} are of one run", side.file())
                        : fmt::format("{} are sums of all runs in {}", side.file(),
                                      format_counted(static_cast<int64_t>(count), "file"));
    };
    sentences.push_back(
        fmt::format("The figures of {}, but those of {}.", describe(sides[0]), describe(sides[1])));
  }
  const std::string& host = before.recording.host;
  if (diff && diff->weight.is_time() && !host.empty() && !after.recording.host.empty() &&
      host != after.recording.host) {
    sentences.emplace_back("The two are from different hosts, whose speeds may differ.");
  }
  return sentences;
}

}  // namespace sonde
