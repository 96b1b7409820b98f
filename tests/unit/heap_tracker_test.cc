#include <gmock/gmock.h>

#include "base/clock.h"
#include "script.h"

namespace sonde {
namespace {

using testing::ElementsAre;

class HeapAccounts : public testing::Test {
 protected:
  using enum HeapOperation::Kind;
  // The numbers of two stacks, in each lane.
  static constexpr uint32_t kLoad = 2;
  static constexpr uint32_t kSave = 3;

  HeapAccounts() { open_lane(kLeader); }

  // Each actor's lane has the number of its CPU.
  void apply(int64_t time_ns, HeapOperation::Kind kind, uint64_t address, uint64_t size = 0,
             uint32_t stack = kLoad, Actor actor = kLeader) {
    const HeapOperation operation{
        kind, static_cast<uint16_t>(actor.cpu), stack, script.clock_ns(time_ns), address, size};
    script.add(time_ns, actor, HeapEvent{{&operation, 1}});
  }
  void open_lane(Actor actor) {
    script.add(0, actor, LaneEvent{static_cast<uint16_t>(actor.cpu)});
    apply(0, kDefineStack, FakeProgram::address_of("load"), kLoad, kEmptyLaneStack, actor);
    apply(0, kDefineStack, FakeProgram::address_of("save"), kSave, kEmptyLaneStack, actor);
  }
  void end(int64_t time_ns, bool by_exec = false) {
    script.add(time_ns, kLeader, HeapEndEvent{by_exec});
    script.finish(time_ns);
  }

  // Amounts are bytes/blocks.
  std::vector<std::string> sites(Actor actor = kLeader) const {
    const auto text = [](HeapAmount amount) {
      return fmt::format("{}/{}", amount.bytes, amount.blocks);
    };
    std::vector<std::string> lines;
    for (const HeapSite& site : script.thread(actor).heap_sites) {
      lines.push_back(fmt::format("{}: total {}, peak {}, own peak {}, exit {}, lived {}",
                                  script.text_of(site.stack), text(site.total), text(site.at_peak),
                                  text(site.at_own_peak), text(site.at_exit), site.lifetimes));
    }
    return lines;
  }

  Script script{{.heap = HeapRequest()}};
};

TEST_F(HeapAccounts, AStacksOwnPeakDiffersFromItsShareOfThePeak) {
  apply(10, kAllocate, 0xa0, 100);
  apply(20, kAllocate, 0xb0, 200);
  apply(30, kFree, 0xa0);
  apply(45, kFree, 0xb0);
  apply(50, kAllocate, 0xa0, 50);
  apply(60, kAllocate, 0xb0, 400, kSave);
  apply(70, kFree, 0xb0);
  end(100);
  EXPECT_THAT(sites(),
              ElementsAre("load: total 350/3, peak 50/1, own peak 300/2, exit 50/1, lived 95",
                          "save: total 400/1, peak 400/1, own peak 400/1, exit 0/0, lived 10"));
  EXPECT_EQ(script.process(kLeader).heap_peak_time, 60);
}

TEST_F(HeapAccounts, OfEqualPeaksTheLastCounts) {
  apply(10, kAllocate, 0xa0, 100);
  apply(20, kFree, 0xa0);
  apply(30, kAllocate, 0xa0, 100, kSave);
  apply(35, kFree, 0xa0);
  end(100);
  EXPECT_THAT(sites(),
              ElementsAre("load: total 100/1, peak 0/0, own peak 100/1, exit 0/0, lived 10",
                          "save: total 100/1, peak 100/1, own peak 100/1, exit 0/0, lived 5"));
  EXPECT_EQ(script.process(kLeader).heap_peak_time, 30);
}

TEST_F(HeapAccounts, ThreadsShareTheOwnPeakOfAStackAndMayFreeEachOthersBlocks) {
  open_lane(kSecond);
  apply(10, kAllocate, 0xa0, 100);
  apply(20, kFree, 0xa0, 0, kLoad, kSecond);
  apply(30, kAllocate, 0xa0, 60);
  apply(40, kAllocate, 0xb0, 70, kLoad, kSecond);
  end(100);
  EXPECT_THAT(sites(kLeader),
              ElementsAre("load: total 160/2, peak 60/1, own peak 60/1, exit 60/1, lived 80"));
  EXPECT_THAT(sites(kSecond),
              ElementsAre("load: total 70/1, peak 70/1, own peak 70/1, exit 70/1, lived 60"));
}

TEST_F(HeapAccounts, ABlockKeepsItsStackAndItsAgeThroughRealloc) {
  open_lane(kSecond);
  apply(10, kAllocate, 0xa0, 100);
  apply(20, kLiftBlock, 0xa0);
  apply(21, kAllocate, 0xa0, 8, kSave, kSecond);  // before realloc has returned
  apply(22, kMoveBlock, 0xb0, 300, kSave);
  apply(50, kFree, 0xb0);
  end(100);
  EXPECT_THAT(sites(kLeader),
              ElementsAre("load: total 400/2, peak 300/1, own peak 300/1, exit 0/0, lived 40"));
  EXPECT_THAT(sites(kSecond),
              ElementsAre("save: total 8/1, peak 8/1, own peak 8/1, exit 8/1, lived 79"));
}

TEST_F(HeapAccounts, AReallocThatFailsKeepsTheBlockAndOneToNothingFreesIt) {
  apply(10, kAllocate, 0xa0, 100);
  apply(20, kLiftBlock, 0xa0);
  apply(21, kMoveBlock, 0, 5000);
  apply(40, kLiftBlock, 0xa0);
  apply(41, kMoveBlock, 0, 0);
  end(100);
  EXPECT_THAT(sites(),
              ElementsAre("load: total 100/1, peak 100/1, own peak 100/1, exit 0/0, lived 31"));
}

TEST_F(HeapAccounts, AnUnseenAllocationOrFreeLeavesNoDebtAndNoLeak) {
  apply(5, kFree, 0xc0);
  apply(10, kAllocate, 0xa0, 100);
  apply(30, kAllocate, 0xa0, 40);
  end(100);
  EXPECT_THAT(sites(),
              ElementsAre("load: total 140/2, peak 100/1, own peak 100/1, exit 40/1, lived 90"));
}

TEST_F(HeapAccounts, AnExecLeaksNothing) {
  apply(10, kAllocate, 0xa0, 100);
  end(60, true);
  EXPECT_THAT(sites(),
              ElementsAre("load: total 100/1, peak 100/1, own peak 100/1, exit 0/0, lived 50"));
}

TEST_F(HeapAccounts, OperationsThatMakeNoSenseAreOnlyCounted) {
  apply(10, kAllocate, 0xa0, 100, kSave + 1);
  apply(20, kAllocate, 0xa0, uint64_t{1} << 60);
  apply(30, kAllocate, 0xa0, 100, kLoad, kThird);
  end(100);
  EXPECT_THAT(sites(), testing::IsEmpty());
  EXPECT_EQ(script.profile().diagnostics[Damage::kBadRecords], 3U);
}

TEST_F(HeapAccounts, AReservationCountsWhereItIsOpenedAndWhileItIs) {
  apply(10, kReserve, 0x10000, 0x8000);
  apply(20, kAllowAccess, 0x10000, 0x3000, kSave);
  apply(30, kAllowAccess, 0x12000, 0x2000, kSave);  // one page of it is open already
  apply(40, kUnmap, 0x11000, 0x1000);
  apply(50, kForbidAccess, 0x13000, 0x4000);
  end(100);
  ASSERT_EQ(script.thread(kLeader).mapping_sites.size(), 1U);
  const HeapSite& site = script.thread(kLeader).mapping_sites[0];
  EXPECT_EQ(script.text_of(site.stack), "save");
  EXPECT_EQ(site.total, (HeapAmount{0x4000, 2}));
  EXPECT_EQ(site.at_peak.bytes, 0x4000);
  EXPECT_EQ(site.at_exit.bytes, 0x2000);
}

TEST_F(HeapAccounts, TheCurveKeepsASpikeAndTheSizeAtTheEndOfItsStretch) {
  apply(10, kAllocate, 0xa0, 100);
  apply(20, kAllocate, 0xb0, 900);
  apply(21, kFree, 0xb0);
  apply(kNsPerMs, kAllocate, 0xb0, 30);
  end(2 * kNsPerMs);
  EXPECT_THAT(script.process(kLeader).heap,
              ElementsAre(HeapPoint{20, 1000}, HeapPoint{100 * kNsPerUs - 1, 100},
                          HeapPoint{kNsPerMs, 130}));
}

}  // namespace
}  // namespace sonde
