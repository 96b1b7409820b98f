#include <gmock/gmock.h>

#include "base/clock.h"
#include "script.h"

namespace sonde {
namespace {

using testing::ElementsAre;

MemoryPoint anonymous_at(int64_t time_ns, int64_t bytes) { return {time_ns, {0, bytes, 0, 0}}; }

TEST(Memory, TheKernelsPeakCountsOnlyOnceItHasRisenDuringTheRecording) {
  for (const int64_t last_peak_bytes : {9000, 9500}) {
    Script script;
    script.add(1 * kNsPerMs, kLeader, MemoryEvent{{100, 200, 50, 10}, 9000});
    script.add(2 * kNsPerMs, kLeader, MemoryEvent{{100, 500, 50, 10}, 9000});
    script.add(3 * kNsPerMs, kLeader, MemoryEvent{{100, 300, 50, 10}, last_peak_bytes});
    script.finish(4 * kNsPerMs);
    // What is swapped out is not resident.
    EXPECT_EQ(script.process(kLeader).peak_resident_bytes, last_peak_bytes == 9000 ? 610 : 9500);
  }
}

TEST(Faults, AThreadsOwnLastCountReplacesTheReadings) {
  Script script;
  script.add(10, kLeader, FaultEvent{1, 1});
  script.add(20, kLeader, MinorFaultTotalEvent{500});
  script.exit(30, kLeader);
  script.add(31, kLeader, MinorFaultTotalEvent{450, true});
  script.add(32, kLeader, MinorFaultTotalEvent{510});
  script.add(33, kChild, MinorFaultTotalEvent{7, true});  // not one of the program's
  script.finish(40);
  EXPECT_EQ(script.profile().threads.size(), 1);
  EXPECT_EQ(script.thread(kLeader).faults.all, 451);
  EXPECT_EQ(script.thread(kLeader).faults.major, 1);
}

TEST(Faults, ThoseBeforeAnExecAreNotCountedAgainForTheNewProgram) {
  Script script;
  script.fork(5, kLeader, kSecond);
  script.add(10, kSecond, MinorFaultTotalEvent{300});
  script.exit(20, kLeader);
  script.add(21, kLeader, MinorFaultTotalEvent{50, true});
  script.exec(30, kLeader, "next");
  script.exit(40, kLeader);
  script.add(41, kLeader, MinorFaultTotalEvent{320, true});
  script.finish(50);
  EXPECT_EQ(script.thread(kLeader).faults.all, 50);
  EXPECT_EQ(script.thread(kSecond).faults.all, 300);
  EXPECT_EQ(script.thread(kLeader, 1).faults.all, 20);
}

TEST(Memory, EachMillisecondKeepsItsLastSizeAndThePeak) {
  Script script;
  int64_t time_ns = 0;
  for (const int64_t bytes : {100, 900, 300, 400}) {
    script.add(time_ns += 10, kLeader, RssEvent{.bytes = bytes});
  }
  script.add(kNsPerMs, kLeader, RssEvent{.bytes = 500});
  script.finish(2 * kNsPerMs);
  EXPECT_THAT(
      script.process(kLeader).memory,
      ElementsAre(anonymous_at(20, 900), anonymous_at(40, 400), anonymous_at(kNsPerMs, 500)));
  EXPECT_EQ(script.process(kLeader).peak_resident_bytes, 900);
}

TEST(Memory, GrowthGoesToItsStackButWhatWasThereBeforeDoesNot) {
  Script script;
  const auto resize = [&](int64_t time_ns, std::string_view calls, int64_t bytes) {
    script.bring_stack(time_ns, kLeader, calls);
    script.add(time_ns, kLeader, RssEvent{.bytes = bytes});
  };
  resize(10, "main parse", 1000);
  resize(20, "main load", 1400);
  resize(30, "main load", 1500);
  resize(40, "main flush", 1200);
  resize(50, "main save", 1230);
  script.finish(100);
  std::vector<std::string> growth;
  for (const MemoryGrowth& step : script.thread(kLeader).growth) {
    growth.push_back(
        fmt::format("{} {} +{}", step.time_ns, script.text_of(step.stack), step.bytes));
  }
  EXPECT_THAT(growth, ElementsAre("20 main load +500", "50 main save +30"));
}

TEST(Memory, ACounterBelongsToItsAddressSpaceWhoeverChangesIt) {
  Script script;
  script.add(1 * kNsPerMs, kLeader, RssEvent{.space_id = 1, .bytes = 800});
  script.add(2 * kNsPerMs, kLeader, RssEvent{.space_id = 2, .is_own_space = false, .bytes = 700});
  script.fork(3 * kNsPerMs, kLeader, kChild);
  script.add(4 * kNsPerMs, kChild, RssEvent{.space_id = 1, .is_own_space = false, .bytes = 600});
  script.finish(5 * kNsPerMs);
  EXPECT_THAT(script.process(kChild).memory, ElementsAre(anonymous_at(3 * kNsPerMs, 700)));
  EXPECT_THAT(script.process(kLeader).memory,
              ElementsAre(anonymous_at(1 * kNsPerMs, 800), anonymous_at(4 * kNsPerMs, 600)));
}

TEST(Memory, TheIdOfAnAddressSpaceIsFreeOnceItsProcessHasEnded) {
  Script script;
  script.fork(10, kLeader, kChild);
  script.add(20, kChild, RssEvent{.space_id = 2, .bytes = 700});
  script.exit(30, kChild);
  script.fork(40, kLeader, kChild);
  script.add(50, kChild, RssEvent{.space_id = 2, .bytes = 900});
  script.finish(100);
  EXPECT_EQ(script.process(kChild, 0).peak_resident_bytes, 700);
  EXPECT_EQ(script.process(kChild, 1).peak_resident_bytes, 900);
}

TEST(Memory, AnExecForgetsWhatTheForkCopied) {
  Script script;
  script.fork(10, kLeader, kChild);
  script.add(20, kChild, RssEvent{.space_id = 2, .bytes = 7000});
  script.exec(30, kChild, "true");
  script.add(40, kChild, RssEvent{.space_id = 3, .bytes = 50});
  script.finish(100);
  EXPECT_THAT(script.process(kChild).memory, ElementsAre(anonymous_at(40, 50)));
  EXPECT_EQ(script.process(kChild).peak_resident_bytes, 50);
}

TEST(Memory, APeakIsUnknownIfMostOfTheRunCameAfterTheLastReading) {
  for (const int64_t read_ns : {49, 50}) {
    Script script;
    script.fork(10, kLeader, kChild);
    script.run(20, kChild);
    script.add(read_ns, kChild, MemoryEvent{{0, 100, 0, 0}, 150});
    script.exit(80, kChild);
    script.finish(100);
    EXPECT_EQ(script.process(kChild).peak_resident_bytes.value_or(-1), read_ns == 50 ? 150 : -1);
  }
}

}  // namespace
}  // namespace sonde
