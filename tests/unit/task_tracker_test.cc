#include <gmock/gmock.h>

#include "script.h"

namespace sonde {
namespace {

using testing::ElementsAre;

TEST(Tasks, AForkInheritsTheNameOfItsThreadAndTheCode) {
  Script script;
  script.find_running(kSecond, "spawner");
  script.sample(5, kLeader, "main");
  script.fork(10, kSecond, kChild);
  script.sample(20, kChild, "main load");
  script.exit(30, kChild);
  script.finish(100);
  const Process& child = script.process(kChild);
  EXPECT_EQ(child.name, "spawner");
  EXPECT_EQ(child.lifetime, (Lifetime{10, 30}));
  EXPECT_EQ(child.parent, script.thread(kLeader).process);
  EXPECT_THAT(script.sampled_stacks(kChild), ElementsAre("main load"));
  EXPECT_EQ(script.process(kLeader).name, "app");
  EXPECT_EQ(script.process(kLeader).lifetime, (Lifetime{0, std::nullopt}));
}

TEST(Tasks, AProcessEndsWithItsLastThread) {
  Script script;
  script.fork(10, kLeader, kSecond);
  script.exit(20, kLeader);
  script.exit(50, kSecond);
  script.finish(100);
  EXPECT_EQ(script.thread(kLeader).lifetime, (Lifetime{0, 20}));
  EXPECT_EQ(script.thread(kSecond).lifetime, (Lifetime{10, 50}));
  EXPECT_FALSE(script.thread(kSecond).is_main);
  EXPECT_EQ(script.process(kSecond).lifetime, (Lifetime{0, 50}));
}

TEST(Tasks, AReusedPidIsAnotherProcessEvenIfTheExitWasLost) {
  for (const bool has_exit : {true, false}) {
    Script script;
    script.fork(10, kLeader, kChild);
    script.sample(20, kChild, "main load");
    if (has_exit) script.exit(30, kChild);
    script.fork(40, kLeader, kChild);
    script.sample(50, kChild, "main save");
    script.finish(100);
    EXPECT_EQ(script.process(kChild, 0).lifetime, (Lifetime{10, has_exit ? 30 : 40}));
    EXPECT_EQ(script.process(kChild, 1).lifetime, (Lifetime{40, std::nullopt}));
    EXPECT_THAT(script.sampled_stacks(kChild, 0), ElementsAre("main load"));
    EXPECT_THAT(script.sampled_stacks(kChild, 1), ElementsAre("main save"));
  }
}

TEST(Tasks, ATidCanComeBackInAnotherProcess) {
  constexpr Actor kThreadOfChild{kChild.pid, kSecond.tid};
  Script script;
  script.fork(10, kLeader, kChild);
  script.fork(20, kLeader, kSecond);
  script.exit(30, kSecond);
  script.fork(40, kChild, kThreadOfChild);
  script.finish(100);
  EXPECT_EQ(script.process(kSecond, 0).pid, kLeader.pid);
  EXPECT_EQ(script.process(kSecond, 1).pid, kChild.pid);
}

TEST(Tasks, ASampleOnTheWayOutStillBelongsToTheTask) {
  Script script;
  script.fork(10, kLeader, kChild);
  script.exit(30, kChild);
  script.sample(34, kChild, "main flush");
  script.finish(100);
  EXPECT_THAT(script.sampled_stacks(kChild), ElementsAre("main flush"));
  EXPECT_EQ(script.process(kChild).lifetime, (Lifetime{10, 34}));
}

TEST(Tasks, AThreadThatIsBothFoundAndReportedCountsOnce) {
  Script script;
  script.find_running(kSecond, "early");
  script.fork(10, kLeader, kSecond);
  script.finish(100);
  EXPECT_EQ(script.profile().threads.size(), 2U);
  EXPECT_EQ(script.thread(kSecond).name, "early");
}

TEST(Tasks, AForkAndAPromptExecAreOneProcessWithNoneOfTheOldCode) {
  Script script;
  script.fork(10, kLeader, kChild);
  for (int i = 0; i < 9; ++i) script.sample(20 + i, kChild, "main");
  script.exec(40, kChild, "cc1");
  script.sample(50, kChild, "main");
  script.map_program(60, kChild);
  script.sample(70, kChild, "main");
  script.finish(100);
  EXPECT_EQ(script.process(kChild).name, "cc1");
  EXPECT_EQ(script.process(kChild).lifetime, (Lifetime{10, std::nullopt}));
  const std::vector<std::string> stacks = script.sampled_stacks(kChild);
  ASSERT_EQ(stacks.size(), 11U);
  EXPECT_NE(stacks[9], "main");
  EXPECT_EQ(stacks[10], "main");
}

TEST(Tasks, AProgramThatRanBeforeItsExecKeepsItsTrack) {
  Script script;
  for (int i = 0; i < 10; ++i) script.sample(20 + i, kLeader, "main");
  script.exec(40, kLeader, "cc1");
  script.finish(100);
  EXPECT_EQ(script.process(kLeader, 0).name, "app");
  EXPECT_EQ(script.states(kLeader, 0), "0 running, 40 ended");
  const Process& after = script.process(kLeader, 1);
  EXPECT_EQ(after.name, "cc1");
  EXPECT_TRUE(after.replaced_parent);
  EXPECT_EQ(after.parent, script.thread(kLeader, 0).process);
  EXPECT_EQ(script.states(kLeader, 1), "40 running, 100 ended");
}

TEST(Tasks, AnExecFromAnotherThreadEndsItAndTakesThePid) {
  Script script;
  script.fork(10, kLeader, kSecond);
  script.exit(38, kLeader);
  script.exec(40, kLeader, "cc1");
  script.finish(100);
  EXPECT_EQ(script.thread(kSecond).lifetime, (Lifetime{10, 40}));
  EXPECT_EQ(script.process(kLeader, 0).lifetime, (Lifetime{0, 40}));
  EXPECT_EQ(script.process(kLeader, 1).lifetime, (Lifetime{40, std::nullopt}));
}

TEST(Tasks, AProgramThatStartedOthersIsRememberedAfterItsExec) {
  constexpr Actor kGrandchild{30, 30};
  Script script;
  script.fork(10, kLeader, kChild);
  script.exec(15, kChild, "env");
  script.exec(20, kChild, "sh");
  script.fork(30, kChild, kGrandchild);
  script.exec(70, kChild, "ld");
  script.finish(100);
  EXPECT_EQ(script.process(kChild).program, "ld");
  EXPECT_THAT(script.process(kChild).former_programs, ElementsAre(FormerProgram{60, "sh"}));
}

}  // namespace
}  // namespace sonde
