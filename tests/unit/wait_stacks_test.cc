#include <gmock/gmock.h>

#include "base/clock.h"
#include "script.h"

namespace sonde {
namespace {

using testing::ElementsAre;

class WaitStacks : public testing::Test {
 protected:
  // Each comes after a run of 10 us. Without `calls`, nobody looks at it.
  void sleep_for(int64_t length_us, std::string_view calls = "", WaitKind kind = WaitKind::kDisk) {
    script.sleep(time_ns += 10 * kNsPerUs, kLeader);
    if (!calls.empty()) script.see_wait(time_ns + 1, kLeader, kind, calls);
    script.run(time_ns += length_us * kNsPerUs, kLeader);
  }
  std::vector<std::string> finish() {
    script.finish(time_ns);
    return script.waits(kLeader);
  }

  Script script;
  int64_t time_ns = 0;
};

TEST_F(WaitStacks, ALookCountsOnlyIfTheThreadSleptUntilItWasOver) {
  script.sleep(10, kLeader);
  script.see_wait(20, kLeader, WaitKind::kDisk, "main load", 10);
  script.run(30, kLeader);
  script.see_wait(35, kLeader, WaitKind::kDisk, "main flush");
  script.sleep(40, kLeader);
  script.see_wait(50, kLeader, WaitKind::kDisk, "main save", 11);
  script.run(60, kLeader);
  EXPECT_THAT(finish(), ElementsAre("disk: main load", "disk: ~main load"));
}

TEST_F(WaitStacks, ALaterLookCountsOnlyIfItIsTheFirstWithRuntimeFrames) {
  script.sleep(10, kLeader);
  script.see_wait(20, kLeader, WaitKind::kDisk, "main load");
  script.see_wait(21, kLeader, WaitKind::kDisk, "main flush");
  script.run(30, kLeader);
  script.sleep(40, kLeader);
  script.see_wait(50, kLeader, WaitKind::kDisk, "main load");
  script.see_wait(51, kLeader, WaitKind::kDisk, "main save", 0, "frames");
  script.see_wait(52, kLeader, WaitKind::kDisk, "main flush", 0, "frames");
  script.run(60, kLeader);
  EXPECT_THAT(finish(), ElementsAre("disk: main load", "disk: main save"));
}

TEST_F(WaitStacks, AThreadThatNeverSwitchesHasSleptSinceTheStart) {
  script.see_wait(40, kLeader, WaitKind::kSleep, "main load");
  script.finish(100);
  EXPECT_EQ(script.states(kLeader), "0 sleeping, 100 ended");
  EXPECT_THAT(script.waits(kLeader), ElementsAre("sleep: main load"));
}

TEST_F(WaitStacks, AnUnreadSleepIsLikeTheNearestOfItsLength) {
  sleep_for(50, "main load");
  sleep_for(60);
  sleep_for(5000, "main flush", WaitKind::kSleep);
  sleep_for(70);
  sleep_for(80, "main save", WaitKind::kLock);
  sleep_for(6000);
  EXPECT_THAT(finish(), ElementsAre("disk: main load", "disk: ~main load", "sleep: main flush",
                                    "lock: ~main save", "lock: main save", "sleep: ~main flush"));
}

// The classes of length here begin at 128, 256, 512, 1024 and 2048 us.
TEST_F(WaitStacks, ElseItIsLikeOneOfTheNextClassUpOrDownButNoFurther) {
  sleep_for(128, "main load");
  sleep_for(512, "main save");
  sleep_for(255);
  sleep_for(256);
  sleep_for(2047);
  sleep_for(2048);
  EXPECT_THAT(finish(), ElementsAre("disk: main load", "disk: main save", "disk: ~main load",
                                    "disk: ~main save", "disk: ~main save", "other"));
}

TEST_F(WaitStacks, AThreadBorrowsNoStackFromAnother) {
  script.sleep(5, kSecond);
  script.see_wait(6, kSecond, WaitKind::kDisk, "main load");
  sleep_for(50);
  EXPECT_THAT(finish(), ElementsAre("other"));
}

TEST_F(WaitStacks, AWokenThreadIsWhereItSleptAndAPreemptedOneAtItsNearestSample) {
  script.sleep(10, kLeader);
  script.see_wait(11, kLeader, WaitKind::kDisk, "main load");
  script.wake(20, kSecond, kLeader);
  script.run(25, kLeader);
  script.sample(30, kLeader, "main parse");
  script.preempt(39, kLeader);
  script.run(40, kLeader);
  script.preempt(41, kLeader);
  script.run(42, kLeader);
  script.sample(50, kLeader, "main hash");
  EXPECT_THAT(finish(), ElementsAre("disk: main load", "cpu: main load", "cpu: ~main parse",
                                    "cpu: ~main hash"));
}

}  // namespace
}  // namespace sonde
