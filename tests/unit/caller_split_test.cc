#include "analysis/caller_split.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace sonde {
namespace {

using testing::ElementsAre;

constexpr FunctionId kNone;
constexpr FunctionId kRebuild(1);
constexpr FunctionId kCoolDown(2);
constexpr FunctionId kWrapper(3);
constexpr FunctionId kMain(4);

TEST(CallerSplit, DividesAmongCallersThatMatter) {
  const CallerSplit split = split_by_callers({{{kRebuild, kMain}, 60}, {{kCoolDown, kMain}, 40}});
  EXPECT_TRUE(split.divides && split.is_direct);
  EXPECT_THAT(split.callers, ElementsAre(kRebuild, kCoolDown));
}

TEST(CallerSplit, LooksPastASharedWrapper) {
  const CallerSplit split =
      split_by_callers({{{kWrapper, kRebuild}, 60}, {{kWrapper, kCoolDown}, 40}});
  EXPECT_TRUE(split.divides);
  EXPECT_FALSE(split.is_direct);
  EXPECT_THAT(split.callers, ElementsAre(kRebuild, kCoolDown));
}

TEST(CallerSplit, NeverGivesARareCallersTimeToTheUsualOne) {
  const CallerSplit split = split_by_callers({{{kRebuild}, 95}, {{kCoolDown}, 3}, {{}, 2}});
  EXPECT_FALSE(split.divides);
  EXPECT_THAT(split.callers, ElementsAre(kRebuild, kNone, kNone));
}

}  // namespace
}  // namespace sonde
