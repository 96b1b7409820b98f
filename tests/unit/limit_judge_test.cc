#include "analysis/limit_judge.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "analysis/significance.h"

namespace sonde {
namespace {

using Result = Verdict::Result;

Limit percent_limit(double bound) {
  return {.metric = "cpu", .bound = bound, .kind = Limit::Kind::kSoft};
}

RunFigures times_of(const std::vector<double>& values_ms) {
  RunFigures figures{.noise = kNoiseOfTime};
  for (const double value_ms : values_ms) figures.values.push_back(value_ms * kNsPerMs);
  figures.noise.repeat_count = static_cast<int>(values_ms.size());
  figures.noise.run_count = figures.noise.repeat_count;
  return figures;
}

Verdict judge_times(const Limit& limit, const std::vector<double>& before_ms,
                    const std::vector<double>& after_ms, RunOrder order = RunOrder::kApart) {
  return judge_limit(limit, Unit::kNanoseconds, times_of(before_ms), times_of(after_ms), order);
}

// Commands that take 100 ms, on a machine whose speed wanders by a fifth, and jitters by 4%.
class SimulatedGate {
 public:
  // `slowdown` gives the factor of each run of AFTER. It looks after every round, which is the
  // worst case for a repeated test.
  Verdict run(const std::function<double()>& slowdown) {
    constexpr size_t kMostRounds = 600;
    std::vector<double> before_ms;
    std::vector<double> after_ms;
    const double phase = 7 * uniform();
    for (;;) {
      const double usual_ms =
          100 + 20 * std::sin(phase + static_cast<double>(before_ms.size()) / 9);
      before_ms.push_back(usual_ms * jitter());
      after_ms.push_back(usual_ms * jitter() * slowdown());
      Verdict verdict = judge_times(percent_limit(5), before_ms, after_ms, RunOrder::kInTurn);
      if (verdict.is_settled || before_ms.size() == kMostRounds) return verdict;
    }
  }

  int count_of(Result result, int trial_count, const std::function<double()>& slowdown) {
    int count = 0;
    while (trial_count-- > 0) count += run(slowdown).result == result;
    return count;
  }

  // The standard library's distributions differ between its implementations.
  double uniform() { return (static_cast<double>(random_()) + 0.5) / 4294967296.0; }

 private:
  double jitter() { return 1 - 0.04 * std::log(uniform()); }

  std::mt19937 random_{16};
};

TEST(Significance, AgreesWithPublishedTables) {
  EXPECT_EQ(most_inversions_beyond_chance(4, 5), std::nullopt);
  EXPECT_EQ(most_inversions_beyond_chance(5, 5), 0U);
  EXPECT_EQ(most_inversions_beyond_chance(8, 6), 4U);
  EXPECT_EQ(most_inversions_beyond_chance(10, 10), 16U);

  EXPECT_FALSE(is_majority_beyond_chance(10, 10));
  EXPECT_TRUE(is_majority_beyond_chance(11, 11));
  EXPECT_FALSE(is_majority_beyond_chance(17, 20));
  EXPECT_TRUE(is_majority_beyond_chance(18, 20));
  EXPECT_FALSE(is_majority_beyond_chance(2550, 5000));
  EXPECT_TRUE(is_majority_beyond_chance(2650, 5000));

  for (const auto& [count, quantile] : {std::pair{5, 8.610}, {10, 4.781}, {31, 3.646}}) {
    const double margin = margin_of_mean(std::vector<double>(count, 7), 1);
    EXPECT_NEAR(margin * std::sqrt(count), quantile, quantile / 50);
  }
}

TEST(LimitJudge, ARegressionsOwnSpreadIsNoExcuse) {
  const std::vector<double> before_ms(5, 50);
  EXPECT_EQ(judge_times(percent_limit(10), before_ms, {100, 100, 600, 110, 700}).result,
            Result::kFailed);
  for (const double second_ms : {50.0, 1000.0}) {
    const Verdict verdict =
        judge_times(percent_limit(10), before_ms, {50, second_ms, 50, 1000, 50});
    EXPECT_EQ(verdict.result, Result::kUndecided);
    EXPECT_GT(verdict.runs_to_decide, 5);
  }
}

TEST(LimitJudge, NorIsTheBaselines) {
  const std::vector<double> after_ms(5, 100);
  const Verdict one_slow = judge_times(percent_limit(10), {900, 50, 50, 50, 50}, after_ms);
  EXPECT_EQ(one_slow.result, Result::kFailed);
  EXPECT_EQ(one_slow.basis, Verdict::Basis::kUsualRuns);
  const Verdict two_slow = judge_times(percent_limit(10), {900, 50, 900, 50, 50}, after_ms);
  EXPECT_EQ(two_slow.result, Result::kUndecided);
  EXPECT_EQ(two_slow.basis, Verdict::Basis::kMedian);
}

TEST(LimitJudge, AHardLimitCountsEveryRun) {
  const std::vector<double> runs_ms = {50, 50, 2000, 50, 50};
  EXPECT_EQ(judge_times({.bound = 439.0 * kNsPerMs}, runs_ms, runs_ms).result, Result::kFailed);
  EXPECT_EQ(judge_times({.bound = 440.0 * kNsPerMs}, runs_ms, runs_ms).result, Result::kPassed);
}

TEST(LimitJudge, SingleRunsDecideOnlyWhatIsFarFromTheLimit) {
  EXPECT_EQ(judge_times(percent_limit(5), {200}, {230}).result, Result::kFailed);
  EXPECT_EQ(judge_times(percent_limit(5), {200}, {214}).result, Result::kUndecided);
  const Verdict near = judge_times(percent_limit(5), {200}, {210});
  EXPECT_EQ(near.result, Result::kPassed);
  EXPECT_FALSE(near.is_settled);
  EXPECT_TRUE(judge_times(percent_limit(5), {200}, {150}).is_settled);
  EXPECT_EQ(judge_times(percent_limit(-5), {200}, {150}).result, Result::kFailed);
  EXPECT_EQ(judge_times(percent_limit(-5), {200}, {186}).result, Result::kUndecided);
  EXPECT_EQ(judge_times(percent_limit(-5), {200}, {300}).result, Result::kPassed);
}

TEST(LimitJudge, NoMeanThatIsPastTheLimitPasses) {
  SimulatedGate gate;
  int past_count = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::array<std::vector<double>, 2> runs_ms;
    for (std::vector<double>& side : runs_ms) {
      for (int run = 0; run <= trial % 14; ++run) side.push_back(50 / gate.uniform());
    }
    if (mean_of(runs_ms[1]) <= 1.1 * mean_of(runs_ms[0])) continue;
    ++past_count;
    for (const RunOrder order : {RunOrder::kApart, RunOrder::kInTurn}) {
      ASSERT_NE(judge_times(percent_limit(10), runs_ms[0], runs_ms[1], order).result,
                Result::kPassed);
    }
  }
  EXPECT_GT(past_count, 500);
}

TEST(LimitJudge, InTurnEqualCommandsPassAndSlowerOnesFail) {
  SimulatedGate gate;
  EXPECT_EQ(gate.count_of(Result::kPassed, 100, [] { return 1; }), 100);
  EXPECT_EQ(gate.count_of(Result::kFailed, 100, [] { return 1.1; }), 100);
  EXPECT_EQ(gate.count_of(Result::kFailed, 20, [&] { return gate.uniform() < 0.25 ? 1.4 : 1; }),
            20);
}

TEST(LimitJudge, InTurnASeldomSlowdownIsWaitedFor) {
  const std::vector<double> few_ms(kLeastRunsToClear - 1, 100);
  const std::vector<double> enough_ms(kLeastRunsToClear, 100);
  EXPECT_FALSE(judge_times(percent_limit(5), few_ms, few_ms, RunOrder::kInTurn).is_settled);
  EXPECT_TRUE(judge_times(percent_limit(5), enough_ms, enough_ms, RunOrder::kInTurn).is_settled);
}

}  // namespace
}  // namespace sonde
