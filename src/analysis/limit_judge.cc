#include "analysis/limit_judge.h"

#include <algorithm>
#include <cmath>

#include "analysis/significance.h"

namespace sonde {
namespace {

using Basis = Verdict::Basis;
using Result = Verdict::Result;

// Fewer pairs say too little about their own spread.
constexpr size_t kLeastPairs = 5;
constexpr size_t kLeastEqualRuns = 3;
// With more runs than this, the paired test alone decides.
constexpr size_t kMostRunsApart = 10;

// How far past the limit, in the figure's unit. Negative if within it.
double excess_over(const Limit& limit, double before, double after) {
  if (!limit.needs_baseline()) return after - limit.bound;
  // Multiplied out, so that exactly 10% is not over 10%.
  const double allowed = limit.bound * (limit.kind == Limit::Kind::kSoft ? before : 100);
  const double excess = (100 * (after - before) - allowed) / 100;
  return limit.bound < 0 ? -excess : excess;
}

double excess_over(const Limit& limit, const Change& change) {
  return excess_over(limit, change.before, change.after);
}

Moments moments_of(const RunFigures& figures) {
  Moments moments;
  for (const double value : figures.values) moments.add(value);
  return moments;
}

Change compare_figures(const RunFigures& before, const RunFigures& after) {
  return compare(moments_of(before), before.noise, moments_of(after), after.noise);
}

// As if every run had had this value.
RunFigures without_spread(RunFigures figures, double value) {
  std::ranges::fill(figures.values, value);
  if (figures.noise.total != 0) figures.noise.total = value;
  return figures;
}

// The noise is the NoiseModel's alone, without the runs' spread.
Change compare_medians(const RunFigures& before, const RunFigures& after) {
  return compare_figures(without_spread(before, median_of(before.values)),
                         without_spread(after, median_of(after.values)));
}

// By the Mann-Whitney test, which the size of a few wild values does not sway: an excess that the
// runs show beyond chance. 0 if there are too few runs.
double least_excess_by_rank(const Limit& limit, const RunFigures& before, const RunFigures& after) {
  const std::optional<size_t> allowed_count =
      most_inversions_beyond_chance(before.values.size(), after.values.size());
  if (!allowed_count) return 0;
  std::vector<double> excesses;
  for (const double earlier : before.values) {
    for (const double later : after.values) excesses.push_back(excess_over(limit, earlier, later));
  }
  std::ranges::sort(excesses);
  return excesses[*allowed_count];
}

// Makes `change` the verdict's, if it is past the limit and gives a worse result than so far.
void consider(const Change& change, Basis basis, bool is_beyond_chance, Verdict& verdict) {
  if (excess_over(verdict.limit, change) <= 0) return;
  const Result result = is_beyond_chance ? Result::kFailed : Result::kUndecided;
  if (result <= verdict.result) return;
  verdict.result = result;
  verdict.change = change;
  verdict.basis = basis;
}

void judge_runs_apart(const RunFigures& before, const RunFigures& after, Verdict& verdict) {
  const Limit& limit = verdict.limit;
  const Change medians = compare_medians(before, after);
  const double excess_by_rank = least_excess_by_rank(limit, before, after);
  const bool ranks_are_past = excess_by_rank > 0;
  const auto consider_means = [&](Change change, Basis basis) {
    const double excess = excess_over(limit, change);
    if (ranks_are_past && excess > medians.noise && excess <= change.noise) {
      change.noise = std::max(excess - excess_by_rank, medians.noise);
    }
    consider(change, basis, excess > change.noise, verdict);
  };
  verdict.change = compare_figures(before, after);
  verdict.is_settled = excess_over(limit, verdict.change) + verdict.change.noise <= 0;
  consider_means(verdict.change, Basis::kMean);
  if (after.noise.is_of_time()) {
    consider_means(compare_figures(before.without_far_slower(), after.without_far_slower()),
                   Basis::kUsualRuns);
  }
  if (excess_over(limit, medians) > medians.noise) {
    consider({medians.before, medians.after, verdict.change.noise}, Basis::kMedian, ranks_are_past,
             verdict);
  }
  if (verdict.result != Result::kPassed) verdict.is_settled = verdict.result == Result::kFailed;
}

// The two runs of a pair are made back to back, so drift in the machine's speed cancels out.
void judge_pairs(const RunFigures& before, const RunFigures& after, Verdict& verdict) {
  const Limit& limit = verdict.limit;
  const size_t count = after.values.size();
  std::vector<double> excesses;
  for (size_t i = 0; i < count; ++i) {
    excesses.push_back(excess_over(limit, before.values[i], after.values[i]));
  }
  // Counts of a few samples can agree in every run, and still be off by one.
  const double noise = margin_of_mean(excesses, after.noise.sample_weight);
  const Change means{mean_of(before.values), mean_of(after.values), noise};
  const double excess = excess_over(limit, means);
  const bool most_are_past = is_majority_beyond_chance(
      std::ranges::count_if(excesses, [](double value) { return value > 0; }), count);
  verdict.change = means;
  consider(means, Basis::kMean, excess > noise || most_are_past, verdict);
  if (limit.needs_baseline() && median_of(excesses) > 0) {
    consider({median_of(before.values), median_of(after.values), noise}, Basis::kMedian,
             most_are_past, verdict);
  }
  verdict.is_settled = verdict.result == Result::kFailed ||
                       (verdict.result == Result::kPassed && excess + noise <= 0 &&
                        verdict.run_count >= kLeastRunsToClear);
}

bool repeats_exactly(const RunFigures& figures) {
  return figures.values.size() >= kLeastEqualRuns &&
         std::ranges::min(figures.values) == std::ranges::max(figures.values);
}

// Noise excuses neither a hard limit, which is a budget, nor an exact count, which did happen even
// if only in some runs.
void judge_as_measured(const RunFigures& before, const RunFigures& after, Verdict& verdict) {
  verdict.change = compare_figures(before, after);
  if (after.noise.is_exact()) verdict.change.noise = 0;
  if (after.noise.is_exact() && !verdict.limit.needs_baseline()) {
    verdict.change.after = std::ranges::max(after.values);
    verdict.basis = Basis::kHighest;
  }
  verdict.result =
      excess_over(verdict.limit, verdict.change) > 0 ? Result::kFailed : Result::kPassed;
}

// The noise of a mean falls with the square root of the number of runs.
std::optional<int64_t> estimate_runs_to_decide(const Verdict& verdict) {
  constexpr double kMostWorthTrying = 1000;
  const auto run_count = static_cast<double>(verdict.run_count);
  const double shortfall = verdict.change.noise / excess_over(verdict.limit, verdict.change);
  const double needed =
      std::max({std::ceil(run_count * shortfall * shortfall), 2 * run_count, double{kLeastPairs}});
  if (needed > std::max(kMostWorthTrying, 10 * run_count)) return std::nullopt;
  return static_cast<int64_t>(needed);
}

}  // namespace

Verdict judge_limit(const Limit& limit, Unit unit, const RunFigures& before,
                    const RunFigures& after, RunOrder order) {
  Verdict verdict{.limit = limit, .unit = unit, .run_count = std::llround(after.noise.run_count)};
  if (limit.needs_baseline()) {
    verdict.run_count = std::min<int64_t>(verdict.run_count, std::llround(before.noise.run_count));
  }
  const size_t count = after.values.size();
  const bool is_in_turn = order == RunOrder::kInTurn;
  Verdict paired = verdict;
  paired.is_settled = false;
  if (is_in_turn && count >= kLeastPairs && count == before.values.size()) {
    judge_pairs(before, after, paired);
  }
  if (after.noise.is_exact() || !limit.needs_baseline()) {
    judge_as_measured(before, after, verdict);
    const bool is_final =
        (verdict.basis == Basis::kHighest && verdict.result == Result::kFailed) ||
        (after.noise.is_exact() && repeats_exactly(before) && repeats_exactly(after));
    verdict.is_settled =
        !is_in_turn || is_final || (paired.is_settled && paired.result == verdict.result);
  } else if (paired.is_settled || (is_in_turn && count > kMostRunsApart)) {
    verdict = paired;
  } else {
    judge_runs_apart(before, after, verdict);
    if (is_in_turn) verdict.is_settled = false;  // this test is too lax to be made again and again
  }
  if (verdict.result == Result::kUndecided) {
    verdict.runs_to_decide = estimate_runs_to_decide(verdict);
  }
  return verdict;
}

}  // namespace sonde
