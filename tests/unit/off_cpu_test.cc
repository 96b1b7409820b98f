#include <gmock/gmock.h>

#include "script.h"

namespace sonde {
namespace {

using testing::ElementsAre;

TEST(OffCpu, ATimedSleepCutsIntoThePeriodsOfTheSamplesAroundIt) {
  Script script(SourceInfo{});
  script.sample(10, kLeader, "main");
  script.report_off_cpu(40, kLeader, 32, "main load");
  script.sample(45, kLeader, "main");
  script.finish(45);
  EXPECT_EQ(script.states(kLeader), "0 running, 8 sleeping, 40 running, 45 ended");
  EXPECT_THAT(script.waits(kLeader), ElementsAre("other: main load"));
}

TEST(OffCpu, TheLongestTotalTakesTheLongestGap) {
  Script script(SourceInfo{});
  for (const int64_t time_ns : {10, 50, 100}) script.sample(time_ns, kLeader, "main");
  script.report_off_cpu(0, kLeader, 25, "main save");
  script.report_off_cpu(0, kLeader, 35, "main load");
  script.finish(100);
  EXPECT_EQ(script.states(kLeader),
            "0 running, 10 sleeping, 35 unknown, 40 running, 50 sleeping, 85 unknown, "
            "90 running, 100 ended");
  EXPECT_THAT(script.waits(kLeader), ElementsAre("other: main save", "other: main load"));
  EXPECT_THAT(script.profile().diagnostics.notes(),
              testing::Contains(testing::Field(&Note::text, testing::HasSubstr("estimates"))));
}

TEST(OffCpu, ATotalThatFindsNoRoomIsKeptWholeAfterTheEnd) {
  Script script(SourceInfo{});
  for (const int64_t time_ns : {10, 50}) script.sample(time_ns, kLeader, "main");
  script.report_off_cpu(0, kLeader, 100, "main load");
  script.finish(50);
  EXPECT_EQ(script.states(kLeader), "0 running, 10 sleeping, 40 running, 50 sleeping, 120 ended");
  EXPECT_EQ(script.profile().recording.duration_ns, 120);
}

TEST(OffCpu, WithSwitchesItOnlyLendsItsStacks) {
  Script script;
  script.sleep(100, kLeader);
  script.run(300, kLeader);
  script.report_off_cpu(302, kLeader, 198, "main flush");
  script.sleep(400, kLeader);
  script.run(450, kLeader);
  script.sleep(500, kLeader);
  script.run(900, kLeader);
  script.report_off_cpu(0, kLeader, 48, "main save");
  script.report_off_cpu(0, kLeader, 390, "main load");
  script.finish(1000);
  EXPECT_EQ(script.time_ns_in(RunState::kSleeping, kLeader), 200 + 50 + 400);
  EXPECT_THAT(script.waits(kLeader),
              ElementsAre("other: main flush", "other: ~main save", "other: ~main load"));
}

}  // namespace
}  // namespace sonde
