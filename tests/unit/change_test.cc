#include "analysis/change.h"

#include <gmock/gmock.h>

#include <bit>

#include "analysis/limit_judge.h"
#include "analysis/significance.h"

namespace sonde {
namespace {

using Values = std::vector<double>;

// Student's t at 99.5%, from a table. A comparison has 4 degrees more than Welch's formula gives.
constexpr double kStudent8 = 3.355;
constexpr double kStudent10 = 3.169;
constexpr double kStudent12 = 3.055;
constexpr double kStudentEndless = 2.576;

RunFigures runs_with(const Values& values, NoiseModel noise = {.resolution = 0.001}) {
  noise.repeat_count = static_cast<int>(values.size());
  noise.run_count = noise.repeat_count;
  return {values, noise};
}

Change change_between(const Values& before, const Values& after, const NoiseModel& noise = {}) {
  const auto moments_of = [](const Values& values) {
    Moments moments;
    for (const double value : values) moments.add(value);
    return moments;
  };
  return compare(moments_of(before), runs_with(before, noise).noise, moments_of(after),
                 runs_with(after, noise).noise);
}

auto within_percent(double percent, double value) {
  return testing::DoubleNear(value, value * percent / 100);
}

TEST(Changes, TheNoiseOfRepeatsIsWelchs) {
  // Each mean has the variance 2.5 / 5, and there are 8 degrees.
  const Change alike = change_between({98, 99, 100, 101, 102}, {101, 102, 103, 104, 105});
  EXPECT_EQ(alike.difference(), 3);
  EXPECT_THAT(alike.noise, within_percent(0.5, kStudent12));
  EXPECT_TRUE(alike.is_within_noise());
  // 9 / 3 and 30 / 5, with 81 / (9 / 2 + 36 / 4) = 6 degrees.
  EXPECT_THAT(change_between({97, 100, 103}, {92, 98, 100, 104, 106}).noise,
              within_percent(0.5, kStudent10 * 3));
  // A side that does not vary adds no degrees to the other's 4.
  EXPECT_THAT(change_between(Values(5, 100), {98, 99, 100, 101, 102}).noise,
              within_percent(0.5, kStudent8 * std::sqrt(0.5)));
}

TEST(Changes, RunsThatAgreeStillHaveTheNoiseOfTheModel) {
  const NoiseModel time{.resolution = 1, .drift = 0.02};
  const double variance = (1 + 2 * 2) + (1 + 3 * 3);
  EXPECT_DOUBLE_EQ(change_between({100}, {150}, time).noise, kStudentEndless * std::sqrt(variance));
  EXPECT_DOUBLE_EQ(change_between(Values(3, 100), Values(3, 150), time).noise,
                   kStudentEndless * std::sqrt(variance / 3));
}

TEST(Changes, SamplesArePoissonUntilRepeatsShowTheirTotalAndThenBinomial) {
  const NoiseModel sampled{.sample_weight = 1, .total = 1600};
  EXPECT_DOUBLE_EQ(change_between({400}, {500}, sampled).noise, kStudentEndless * 30);
  // n p (1 - p) is 300 for a quarter, and 400 for half.
  EXPECT_DOUBLE_EQ(change_between(Values(4, 400), Values(4, 800), sampled).noise,
                   kStudentEndless * std::sqrt((300 + 400) / 4.0));
}

// Chance parts five from five in 1 of 252 orders, and four from five in 1 of 126.
TEST(Changes, SetsThatDoNotOverlapDifferHoweverWildOneRunIs) {
  const Values wild = {20, 21, 22, 23, 500};
  EXPECT_FALSE(change_between({10, 11, 12, 13, 14}, wild).is_within_noise());
  EXPECT_FALSE(change_between(wild, {10, 11, 12, 13, 14}).is_within_noise());
  EXPECT_TRUE(change_between({10, 11, 12, 13}, wild).is_within_noise());
  EXPECT_TRUE(change_between({10, 11, 12, 13, 20}, wild).is_within_noise());
}

TEST(Changes, LargeExactValuesHaveNoNoiseFromRounding) {
  const Change change = change_between(Values(3, 987'654'321'987), Values(3, 987'654'321'988));
  EXPECT_EQ(change.noise, 0);
  EXPECT_FALSE(change.is_within_noise());
}

TEST(Changes, GrowthFromNothingHasNoPercentage) {
  EXPECT_EQ((Change{80, 60}.percent()), -25);
  EXPECT_EQ((Change{0, 0}.percent()), 0);
  EXPECT_EQ((Change{0, 1}.percent()), std::nullopt);
}

TEST(Significance, TheMarginRestsOnTheSampleDeviationUnlessThatIsTooSmall) {
  // Student's t at 99.95% is 8.610 for 4 degrees.
  const Values values = {1, 2, 3, 4, 5};
  EXPECT_THAT(margin_of_mean(values, 1), within_percent(2, 8.610 * std::sqrt(2.5 / 5)));
  EXPECT_THAT(margin_of_mean(values, 3), within_percent(2, 8.610 * std::sqrt(9.0 / 5)));
  EXPECT_EQ(median_of({9, 1, 4}), 4);
  EXPECT_EQ(median_of({9, 1, 4, 2}), 3);
}

TEST(Significance, TheSignTestAgreesWithPascalsTriangle) {
  std::vector<uint64_t> row = {1};
  for (size_t tosses = 1; tosses <= 50; ++tosses) {
    row.push_back(0);
    for (size_t i = tosses; i > 0; --i) row[i] += row[i - 1];
    uint64_t ways = 0;
    for (size_t heads = tosses + 1; heads-- > 0;) {
      ways += row[heads];
      EXPECT_EQ(is_majority_beyond_chance(heads, tosses), ways * 2000 <= uint64_t{1} << tosses)
          << heads << " of " << tosses;
    }
  }
}

TEST(Significance, TheRankTestAgreesWithCountingEveryOrder) {
  constexpr int kValueCount = 14;
  for (int one_count = 1; one_count < kValueCount; ++one_count) {
    std::vector<size_t> inversions;
    for (unsigned ranks = 0; ranks < 1U << kValueCount; ++ranks) {
      if (std::popcount(ranks) != one_count) continue;
      size_t& count = inversions.emplace_back();
      for (int rank = 0; rank < kValueCount; ++rank) {
        if ((ranks >> rank & 1) == 0) count += std::popcount(ranks >> rank);
      }
    }
    std::ranges::sort(inversions);
    const size_t first_likely = inversions[inversions.size() / 200];
    EXPECT_EQ(most_inversions_beyond_chance(one_count, kValueCount - one_count),
              first_likely == 0 ? std::nullopt : std::optional(first_likely - 1))
        << one_count;
  }
}

Verdict judge_growth(double bound, const Values& before, const Values& after, RunOrder order) {
  return judge_limit({.bound = bound, .kind = Limit::Kind::kGrowth}, Unit::kCount,
                     runs_with(before), runs_with(after), order);
}

// The means differ by 4, and the noise is 3.055.
TEST(LimitJudge, RunsApartFailOnlyByMoreThanTheNoise) {
  const auto judge = [](double bound) {
    return judge_growth(bound, {98, 99, 100, 101, 102}, {102, 103, 104, 105, 106},
                        RunOrder::kApart);
  };
  EXPECT_EQ(judge(0.9).result, Verdict::Result::kFailed);
  EXPECT_EQ(judge(1).result, Verdict::Result::kUndecided);
  EXPECT_EQ(judge(2).runs_to_decide, 12);  // 5 * (3.055 / 2)^2 = 11.7
  EXPECT_EQ(judge(4).result, Verdict::Result::kPassed);
  EXPECT_FALSE(judge(7).is_settled);
  EXPECT_TRUE(judge(7.1).is_settled);
}

// Twelve pairs on a machine that gets much slower. In one of them the runs differ by `odd`.
Verdict judge_twelve_pairs(double bound, double usual, double odd) {
  Values before;
  Values after;
  for (int pair = 0; pair < 12; ++pair) {
    before.push_back(100 + 50 * pair);
    after.push_back(before.back() + (pair == 3 ? odd : usual));
  }
  return judge_growth(bound, before, after, RunOrder::kInTurn);
}

// The differences have the mean 9 and the standard error 1. At 99.95%, t is 4.437 for 11 degrees.
TEST(LimitJudge, PairsAreJudgedByTheSpreadOfTheirDifferences) {
  EXPECT_THAT(judge_twelve_pairs(4.4, 10, -2).change.noise, within_percent(2, 4.437));
  EXPECT_EQ(judge_twelve_pairs(4.4, 10, -2).result, Verdict::Result::kFailed);
  EXPECT_EQ(judge_twelve_pairs(4.7, 10, -2).result, Verdict::Result::kUndecided);
  EXPECT_EQ(judge_twelve_pairs(9.5, 10, -2).basis, Verdict::Basis::kMedian);
  EXPECT_EQ(judge_twelve_pairs(10, 10, -2).result, Verdict::Result::kPassed);
}

TEST(LimitJudge, PairsThatAreAllPastTheLimitFailWhateverTheirSpread) {
  const Verdict verdict = judge_twelve_pairs(9, 10, 5000);
  EXPECT_EQ(verdict.result, Verdict::Result::kFailed);
  EXPECT_EQ(verdict.basis, Verdict::Basis::kMean);
}

TEST(LimitJudge, ExactFiguresPassUpToTheLimitItself) {
  const auto judge = [](Limit::Kind kind, double bound, const Values& after) {
    return judge_limit({.bound = bound, .kind = kind}, Unit::kCount, runs_with({70, 70}, {}),
                       runs_with(after, {}), RunOrder::kApart)
        .result;
  };
  EXPECT_EQ(judge(Limit::Kind::kSoft, 10, {77, 77}), Verdict::Result::kPassed);
  EXPECT_EQ(judge(Limit::Kind::kSoft, 10, {77, 78}), Verdict::Result::kFailed);
  EXPECT_EQ(judge(Limit::Kind::kHard, 90, {10, 90}), Verdict::Result::kPassed);
  EXPECT_EQ(judge(Limit::Kind::kHard, 90, {10, 91}), Verdict::Result::kFailed);
}

}  // namespace
}  // namespace sonde
