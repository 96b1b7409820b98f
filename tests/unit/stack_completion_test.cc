#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "script.h"

namespace sonde {
namespace {

using testing::ElementsAre;

class StackCompletion : public testing::Test {
 protected:
  void whole(std::string_view calls, Actor actor = kLeader) {
    script.sample_copy(time_ns += 10, actor, FakeStack(calls), Script::kWholeStack);
  }
  // The copy reaches only the four innermost frames.
  void cut(std::string_view calls) {
    script.sample_copy(time_ns += 10, kLeader, FakeStack(calls), 4);
  }
  void cut_with_chain(std::string_view calls) {
    const FakeStack stack(calls);
    script.sample_copy(time_ns += 10, kLeader, stack, 2, stack.chain);
  }
  std::vector<std::string> finish() {
    script.finish(time_ns);
    return script.sampled_stacks(kLeader);
  }

  static constexpr const char* kByLoad = "_start main load parse walk walk walk";
  static constexpr const char* kBySave = "_start main save parse walk walk walk";
  static constexpr const char* kByEither = "[truncated] parse walk walk walk";

  Script script;
  int64_t time_ns = 0;
};

TEST_F(StackCompletion, ACutStackGetsTheCallersOfTheSampleBefore) {
  cut(kByLoad);
  whole(kByLoad);
  cut("_start main load parse walk walk hash");
  EXPECT_THAT(finish(), ElementsAre(kByEither, kByLoad, "_start main load parse walk walk hash"));
  EXPECT_EQ(script.profile().recording.completed_stacks, 1);
}

TEST_F(StackCompletion, ItFollowsARecursionThatDeepensByStepsButNotByALeap) {
  whole("_start load walk walk walk walk");
  cut("_start load walk walk walk walk walk");
  cut("_start load walk walk walk walk walk walk");
  cut("_start load walk walk walk walk walk walk walk walk");
  EXPECT_THAT(finish(), ElementsAre(testing::_, "_start load walk walk walk walk walk",
                                    "_start load walk walk walk walk walk walk",
                                    "[truncated] walk walk walk walk"));
}

TEST_F(StackCompletion, TheSameFunctionsAtAnotherDepthAreNoEvidence) {
  whole(kByLoad);
  cut("_start main save flush parse walk walk walk");
  EXPECT_THAT(finish(), ElementsAre(kByLoad, kByEither));
}

TEST_F(StackCompletion, NorIsAnotherThread) {
  whole(kByLoad, kSecond);
  cut(kBySave);
  EXPECT_THAT(finish(), ElementsAre(kByEither));
}

TEST_F(StackCompletion, ItStaysCutIfTheThreadIsLaterSeenToComeByAnotherCaller) {
  whole(kByLoad);
  cut(kBySave);
  whole(kBySave);
  cut(kByLoad);
  EXPECT_THAT(finish(), ElementsAre(kByLoad, kByEither, kBySave, kByEither));
  EXPECT_EQ(script.profile().recording.completed_stacks, 0);
}

// Of the whole stacks before a thread's first cut one, only the last is learnt from.
TEST_F(StackCompletion, DISABLED_ItStaysCutIfTheThreadWasEarlierSeenToComeByAnotherCaller) {
  whole(kByLoad);
  whole(kBySave);
  cut(kByLoad);
  EXPECT_THAT(finish(), ElementsAre(kByLoad, kBySave, kByEither));
}

TEST_F(StackCompletion, FramePointersGiveTheCallersIfEveryOneKeepsThem) {
  cut_with_chain("_start main load parse walk");
  cut_with_chain("_start main save parse bare");
  cut_with_chain("_start main load bare flush parse walk");  // the chain lacks "load"
  EXPECT_THAT(finish(), ElementsAre("_start main load parse walk", "_start main save parse bare",
                                    "[truncated] parse walk"));
  EXPECT_EQ(script.profile().recording.completed_stacks, 2);
}

TEST_F(StackCompletion, AChainThatDisagreesWithTheCopyIsNotBelieved) {
  script.sample_copy(10, kLeader, FakeStack("_start main load parse walk"), 2,
                     FakeStack("_start main save hash walk").chain);
  EXPECT_THAT(finish(), ElementsAre("[truncated] parse walk"));
}

using SignalStacks = StackCompletion;

TEST_F(SignalStacks, AHandlerGetsTheCallersOfTheFunctionThatItInterrupted) {
  whole("_start main load parse sigreturn handler");
  whole("_start main flush save parse");  // at another depth
  whole("_start main load parse hash");
  EXPECT_EQ(finish().at(0), "_start main load parse sigreturn handler");
  EXPECT_EQ(script.profile().recording.completed_stacks, 1);
}

TEST_F(SignalStacks, ItGetsNoneWhereTwoArePossibleOrNoneWasSeen) {
  whole("_start main load parse sigreturn handler");
  whole("_start main load hash sigreturn handler");
  whole("_start main load parse");
  whole("_start main save parse");
  whole("_start main load hash", kSecond);
  EXPECT_THAT(finish(), ElementsAre("[truncated] parse sigreturn handler",
                                    "[truncated] hash sigreturn handler", testing::_, testing::_));
  EXPECT_EQ(script.profile().recording.completed_stacks, 0);
}

// Nothing is learnt from the stacks before a thread's first sample in a handler.
TEST_F(SignalStacks, DISABLED_ACallerThatWasSeenBeforeTheHandlerIsPossibleToo) {
  whole("_start main load parse");
  whole("_start main load parse sigreturn handler");
  whole("_start main save parse");
  EXPECT_EQ(finish().at(1), "[truncated] parse sigreturn handler");
}

// The completer reads the stack from this process, just after each sample. Both strings have a
// letter for each sample: 'l' or 's' for the caller "load" or "save", and '-' for none.
void expect_live_callers(std::string_view true_callers, std::string_view expected) {
  constexpr size_t kMappedBytes = 256 * kKiB;
  void* const memory =
      mmap(nullptr, kMappedBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  uint64_t* const top = static_cast<uint64_t*>(memory) + kMappedBytes / 8;
  const Actor self{getpid(), getpid()};
  const int64_t start_ns = monotonic_now_ns();
  Script script({.where = RecordedWhere::kLive}, self, start_ns);
  const int64_t start_cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
  for (const char caller : true_callers) {
    const FakeStack stack(caller == 'l' ? "_start load parse walk" : "_start save parse walk",
                          reinterpret_cast<uint64_t>(top));
    std::ranges::copy_backward(stack.words, top);
    script.sample_copy(monotonic_now_ns() - start_ns, self, stack, 2);
  }
  const int64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
  const int64_t elapsed_ns = monotonic_now_ns() - start_ns;
  script.finish(elapsed_ns);
  munmap(memory, kMappedBytes);
  if (elapsed_ns > 500 * kNsPerMs || cpu_ns > 20 * kNsPerMs) {
    GTEST_SKIP() << "The reads may have been too far apart, or over their budget.";
  }
  std::string found;
  for (const std::string& stack : script.sampled_stacks(self)) {
    found += stack == "_start load parse walk"   ? 'l'
             : stack == "_start save parse walk" ? 's'
             : stack == "[truncated] parse walk" ? '-'
                                                 : '?';
  }
  EXPECT_EQ(found, expected);
}

TEST(LiveStacks, ASampleGetsTheCallersThatTheReadsOnBothSidesAgreeOn) {
  expect_live_callers("lll", "-ll");
}

TEST(LiveStacks, OnceTheCallerHasChangedItTakesEightTrialsOfThreeReads) {
  expect_live_callers("lllllllllss", "-----------");
  expect_live_callers("llllllllllss", "-lllllllll-s");
}

TEST(LiveStacks, AChangeThatHidBetweenTwoReadsCastsDoubtOnAll) {
  expect_live_callers("llllllllllsl", "------------");
}

}  // namespace
}  // namespace sonde
