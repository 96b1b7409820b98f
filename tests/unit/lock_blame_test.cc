#include "analysis/lock_blame.h"

#include <gmock/gmock.h>

#include "base/clock.h"
#include "script.h"

namespace sonde {
namespace {

using testing::ElementsAre;

// The waits that are blamed are those in the function "enter".
class Blame : public testing::Test {
 protected:
  Blame() {
    script.find_running(kSecond, "second");
    script.find_running(kThird, "third");
  }

  void wait_in(std::string_view calls, WaitKind kind, int64_t time_ns, Actor actor) {
    script.sleep(time_ns, actor);
    script.see_wait(time_ns, actor, kind, calls);
  }
  void wait_for_lock(int64_t time_ns, Actor actor) {
    wait_in("main enter", WaitKind::kLock, time_ns, actor);
  }
  void see_holder(int64_t time_ns, Actor waiter, Actor holder) {
    script.add(time_ns, waiter, HolderEvent{holder.tid});
  }

  // A line for each cause, and a last one for the sums.
  std::vector<std::string> finish(int64_t end_ns) {
    script.finish(end_ns);
    const Profile& profile = script.profile();
    std::vector<std::string> lines;
    for (const WaitTotal& waits : total_waits(profile)) {
      if (waits.kind != WaitKind::kLock || profile.name_of(waits.site.function) != "enter") {
        continue;
      }
      const LockBlame blame = blame_lock_waits(profile, waits);
      for (const LockBlame::Cause& cause : blame.causes) {
        lines.push_back(fmt::format(
            "{} {} in {}: {}{}", cause.thread_name,
            cause.wait ? wait_kind_key(*cause.wait) : "runs",
            cause.function ? profile.name_of(cause.function) : "?", cause.total_ns,
            cause.inferred_ns != 0 ? fmt::format(", inferred {}", cause.inferred_ns) : ""));
      }
      lines.push_back(fmt::format("unexplained {} of {}", blame.unexplained_ns, blame.total_ns));
    }
    return lines;
  }

  Script script;
};

TEST_F(Blame, AHoldersRunGoesToTheSamplesThatEndItsParts) {
  script.sample(5, kSecond, "main flush");
  wait_for_lock(10, kLeader);
  script.sample(20, kSecond, "main load");
  see_holder(30, kLeader, kSecond);
  script.sample(50, kSecond, "main load");
  script.sample(70, kSecond, "main parse");
  script.run(80, kLeader);
  script.sample(90, kSecond, "main flush");
  EXPECT_THAT(finish(100), ElementsAre("second runs in load: 40", "second runs in parse: 30",
                                       "unexplained 0 of 70"));
}

TEST_F(Blame, AHolderThatWaitsIsBlamedForItsWait) {
  wait_for_lock(10, kLeader);
  see_holder(11, kLeader, kSecond);
  script.sample(25, kSecond, "main load");
  wait_in("main save", WaitKind::kDisk, 30, kSecond);
  script.run(60, kSecond);
  script.sample(65, kSecond, "main parse");
  script.preempt(67, kSecond);
  script.run(85, kLeader);
  EXPECT_THAT(finish(100), ElementsAre("second disk in save: 30", "second runs in load: 20",
                                       "second cpu in parse: 18", "second runs in parse: 7",
                                       "unexplained 0 of 75"));
}

TEST_F(Blame, EachHolderAnswersUntilTheNextIsSeen) {
  wait_for_lock(10, kLeader);
  see_holder(15, kLeader, kSecond);
  script.sample(20, kSecond, "main load");
  see_holder(40, kLeader, kThird);
  script.sample(50, kThird, "main save");
  script.run(100, kLeader);
  EXPECT_THAT(finish(100), ElementsAre("third runs in save: 60", "second runs in load: 30",
                                       "unexplained 0 of 90"));
}

TEST_F(Blame, AHolderThatWaitsForAnotherLockPassesOnOnlyThatTime) {
  wait_for_lock(10, kLeader);
  see_holder(11, kLeader, kSecond);
  script.sample(20, kSecond, "main load");
  wait_in("main flush", WaitKind::kLock, 30, kSecond);
  see_holder(31, kSecond, kThird);
  script.sample(50, kThird, "main save");
  script.run(65, kSecond);
  script.sample(70, kSecond, "main load");
  script.run(100, kLeader);
  EXPECT_THAT(finish(100), ElementsAre("second runs in load: 55", "third runs in save: 35",
                                       "unexplained 0 of 90"));
}

TEST_F(Blame, ADeadlockIsNobodysDoing) {
  wait_for_lock(10, kLeader);
  see_holder(11, kLeader, kSecond);
  script.sample(20, kSecond, "main load");
  wait_in("main flush", WaitKind::kLock, 30, kSecond);
  see_holder(31, kSecond, kLeader);
  EXPECT_THAT(finish(100), ElementsAre("second runs in load: 20", "unexplained 70 of 90"));
}

TEST_F(Blame, NobodyIsBlamedForTimeInWhichEventsWereLost) {
  wait_for_lock(10, kLeader);
  see_holder(11, kLeader, kSecond);
  script.sample(30, kSecond, "main load");
  script.lose(60, kSecond.cpu);
  script.run(90, kSecond);
  script.sample(95, kSecond, "main save");
  script.run(100, kLeader);
  // The leader's own wait is unknown from the gap's start on.
  EXPECT_THAT(finish(100), ElementsAre("second runs in load: 20", "unexplained 0 of 20"));
}

// The switch at 75 ends a run of no length, which becomes a cause of 0 ns.
TEST_F(Blame, TimeInWhichTheHoldersStateIsUnknownIsUnexplained) {
  wait_for_lock(10, kLeader);
  see_holder(11, kLeader, kSecond);
  script.sample(20, kSecond, "main load");
  wait_in("main save", WaitKind::kDisk, 30, kSecond);
  wait_in("main save", WaitKind::kDisk, 75, kSecond);  // its return to a CPU is missing
  script.run(100, kLeader);
  EXPECT_THAT(finish(100), ElementsAre("second disk in save: 25", "second runs in load: 20",
                                       "unexplained 45 of 90"));
}

TEST_F(Blame, ASightingCountsOnlyForItsOwnWaitAndItsOwnProcess) {
  script.find_running(kChild, "stranger");
  script.sample(5, kThird, "main save");
  wait_for_lock(10, kLeader);
  see_holder(11, kLeader, kSecond);
  script.sample(20, kSecond, "main load");
  script.run(30, kLeader);
  wait_for_lock(40, kLeader);
  see_holder(41, kLeader, kChild);
  script.sample(50, kChild, "main hash");
  script.run(90, kLeader);
  EXPECT_THAT(finish(100), ElementsAre("second runs in load: 20", "unexplained 50 of 70"));
}

TEST_F(Blame, TheRecordedWakerAnswersUnlessAHolderWasSeen) {
  wait_for_lock(10, kLeader);
  script.sample(20, kSecond, "main load");
  script.sample(20, kThird, "main save");
  script.wake(50, kSecond, kLeader);
  script.run(55, kLeader);
  wait_for_lock(60, kLeader);
  see_holder(61, kLeader, kThird);
  script.sample(70, kThird, "main save");
  script.wake(90, kSecond, kLeader);
  EXPECT_THAT(finish(100), ElementsAre("second runs in load: 40", "third runs in save: 30",
                                       "unexplained 0 of 70"));
}

// The third thread keeps the leader waiting from 5 to 70, and the second from 20 to 70.
TEST_F(Blame, AWakerThatWaitedItselfPassesOnAllThatCameBefore) {
  wait_for_lock(5, kLeader);
  wait_for_lock(20, kSecond);
  script.sample(60, kThird, "main save");
  script.wake(70, kThird, kSecond);
  script.run(72, kSecond);
  script.sample(78, kSecond, "main hash");
  script.wake(80, kSecond, kLeader);
  EXPECT_THAT(finish(100), ElementsAre("third runs in save: 115", "second runs in hash: 8",
                                       "second cpu in enter: 2", "unexplained 0 of 125"));
}

TEST_F(Blame, WithoutWakeUpsTheOnlyThreadThatRanJustBeforeIsInferred) {
  wait_for_lock(100'000, kLeader);
  script.sample(500'000, kSecond, "main load");
  script.sleep(699'999, kThird);
  wait_in("main save", WaitKind::kDisk, 700'000, kSecond);
  script.run(1'000'000, kLeader);
  EXPECT_THAT(finish(kNsPerMs), ElementsAre("second runs in load: 600000, inferred 600000",
                                            "second disk in save: 300000, inferred 300000",
                                            "unexplained 0 of 900000"));
}

TEST_F(Blame, OfTwoThatRanJustBeforeNeitherIs) {
  wait_for_lock(100'000, kLeader);
  script.sample(500'000, kSecond, "main load");
  script.sleep(700'000, kThird);
  script.run(1'000'000, kLeader);
  EXPECT_THAT(finish(kNsPerMs), ElementsAre("unexplained 900000 of 900000"));
}

// Of the 65 + 50 that go to the third thread, only the leader's 65 rest on a guess.
TEST_F(Blame, AWaiterThatHasJustGotTheLockIsInferredBeforeOthers) {
  wait_for_lock(5, kLeader);
  wait_for_lock(20, kSecond);
  see_holder(21, kSecond, kThird);
  script.sample(60, kThird, "main save");
  script.run(70, kSecond);
  script.sample(78, kSecond, "main hash");
  script.run(80, kLeader);
  EXPECT_THAT(finish(100),
              ElementsAre("third runs in save: 115, inferred 65",
                          "second runs in hash: 10, inferred 10", "unexplained 0 of 125"));
}

}  // namespace
}  // namespace sonde
