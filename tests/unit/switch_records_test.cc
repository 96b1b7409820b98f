#include <gmock/gmock.h>

#include "base/clock.h"
#include "script.h"

namespace sonde {
namespace {

using testing::ElementsAre;

TEST(SwitchRecords, TheFirstOneTellsWhatAThreadDidSinceTheStart) {
  Script script;
  script.sleep(10, kLeader);
  script.find_running(kSecond, "late");
  script.run(20, kSecond);
  script.run(30, kLeader);
  script.preempt(45, kLeader);
  script.run(50, kLeader);
  script.finish(100);
  EXPECT_EQ(script.states(kLeader),
            "0 running, 10 sleeping, 30 running, 45 preempted, 50 running, 100 ended");
  EXPECT_EQ(script.states(kSecond), "0 sleeping, 20 running, 100 ended");
}

TEST(SwitchRecords, ANewThreadWaitsForACpuAndEndsAtItsExit) {
  Script script;
  script.fork(10, kLeader, kSecond);
  script.run(15, kSecond);
  script.exit(40, kSecond);
  script.sleep(42, kSecond);
  script.finish(100);
  EXPECT_EQ(script.states(kSecond), "10 woken, 15 running, 40 ended");
}

TEST(SwitchRecords, AWakeUpDividesTheWaitAndNamesItsWakerUnlessThatIsAnInterrupt) {
  for (const bool in_interrupt : {false, true}) {
    Script script;
    script.find_running(kSecond, "sleeper");
    script.sleep(10, kSecond);
    script.add(25, kLeader, WakeEvent{.woken_tid = kSecond.tid, .in_interrupt = in_interrupt});
    script.run(30, kSecond);
    script.finish(100);
    EXPECT_EQ(script.states(kSecond), "0 running, 10 sleeping, 25 woken, 30 running, 100 ended");
    EXPECT_EQ(script.thread(kSecond).spans.at(1).waker, in_interrupt ? ThreadId() : ThreadId(0));
  }
}

TEST(SwitchRecords, ASampleBetweenTheRecordAndTheSwitchDoesNotEndTheSleep) {
  Script script;
  script.sleep(10, kLeader);
  script.sample(11, kLeader, "main");
  script.finish(100);
  EXPECT_EQ(script.states(kLeader), "0 running, 10 sleeping, 100 ended");
}

// The gap is from the last event of CPU 0 before the loss to its first after it: 20 to 70.
TEST(SwitchRecords, ALossHidesItsCpuAndAllWhoWaitedMeanwhile) {
  Script script;
  script.find_running(kSecond, "waits through it");
  script.find_running(kThird, "runs through it");
  script.sleep(5, kSecond);
  script.sleep(8, kThird);
  script.run(12, kThird);
  script.sample(20, kLeader, "main");
  script.lose(60, kLeader.cpu, {7});
  script.sleep(70, kLeader);
  script.sleep(75, kThird);
  script.run(85, kThird);
  script.run(90, kSecond);
  script.finish(100);
  EXPECT_EQ(script.states(kLeader), "0 running, 20 unknown, 70 sleeping, 100 ended");
  EXPECT_EQ(script.states(kSecond), "0 running, 5 sleeping, 20 unknown, 90 running, 100 ended");
  EXPECT_EQ(script.states(kThird),
            "0 running, 8 sleeping, 12 running, 75 sleeping, 85 running, 100 ended");
  EXPECT_EQ(script.profile().diagnostics[Damage::kLostRecords], 7U);
}

TEST(SwitchRecords, GapsOfTwoCpusLastUntilBothHaveEventsAgain) {
  Script script;
  script.sample(20, kLeader, "main");
  script.sample(25, kSecond, "main");
  script.lose(30, kLeader.cpu);
  script.lose(35, kSecond.cpu);
  script.sleep(40, kLeader);
  script.run(50, kLeader);
  script.sleep(60, kSecond);
  script.sleep(70, kLeader);
  script.finish(100);
  EXPECT_EQ(script.time_ns_in(RunState::kUnknown, kLeader), 50 - 20);
  EXPECT_EQ(script.time_ns_in(RunState::kSleeping, kLeader), 100 - 70);
}

TEST(SwitchRecords, AfterALossASampleVouchesForOnePeriod) {
  Script script;
  script.sample(20, kLeader, "main");
  script.lose(60, kLeader.cpu);
  script.sample(75, kLeader, "main");
  script.finish(100);
  EXPECT_EQ(script.states(kLeader), "0 running, 20 unknown, 65 running, 100 ended");
}

TEST(SwitchRecords, SamplesThatWeDropHideNoState) {
  Script script;
  script.sleep(10, kLeader);
  script.lose(20, kLeader.cpu, {.records = 3, .by_kernel = false});
  script.run(30, kLeader);
  script.finish(100);
  EXPECT_EQ(script.states(kLeader), "0 running, 10 sleeping, 30 running, 100 ended");
  EXPECT_EQ(script.profile().diagnostics[Damage::kDroppedSamples], 3U);
}

TEST(SwitchRecords, TheTimeBetweenTwoOfAKindIsUnknown) {
  Script script;
  script.sleep(10, kLeader);
  script.sleep(30, kLeader);
  script.run(50, kLeader);
  script.run(80, kLeader.on(1));
  script.finish(100);
  EXPECT_EQ(script.states(kLeader),
            "0 running, 10 unknown, 30 sleeping, 50 unknown, 80 running, 100 ended");
}

TEST(SwitchRecords, ThoseOfAWholeCpuShowItsIdleTime) {
  Script script({.has_switches = true, .has_cpus = true, .sees_all_cpus = true});
  script.add(10, kLeader, SwitchEvent{.out = true, .preempted = true, .other_tid = kChild.tid});
  script.add(30, kChild.on(0), SwitchEvent{.out = true, .other_tid = 0});
  script.add(55, Actor{}, SwitchEvent{.out = true, .other_tid = kLeader.tid});
  script.finish(100);
  EXPECT_EQ(script.states(kLeader), "0 running, 10 preempted, 55 running, 100 ended");
  EXPECT_EQ(script.states(kChild), "10 running, 30 sleeping, 100 ended");
  EXPECT_THAT(script.profile().cpus, ElementsAre(CpuRecord{.cpu = 0, .idle = {{30, 55}}}));
}

TEST(SwitchRecords, ASampleKnowsHowLongItsThreadRanSinceTheLast) {
  Script script;
  script.run(100 * kNsPerUs, kLeader);
  script.sample(400 * kNsPerUs, kLeader, "main");
  script.sleep(450 * kNsPerUs, kLeader);
  script.run(900 * kNsPerUs, kLeader);
  script.sample(920 * kNsPerUs, kLeader, "main");
  script.finish(kNsPerMs);
  const Samples& samples = script.thread(kLeader).samples;
  ASSERT_EQ(samples.size(), 2U);
  EXPECT_EQ(samples[0].cpu_delta_us, 300U);
  EXPECT_EQ(samples[1].cpu_delta_us, 50U + 20U);
}

}  // namespace
}  // namespace sonde
