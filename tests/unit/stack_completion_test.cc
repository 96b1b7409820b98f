#include <gmock/gmock.h>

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
TEST_F(StackCompletion, ItStaysCutIfTheThreadWasEarlierSeenToComeByAnotherCaller) {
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

TEST_F(SignalStacks, ACallerThatWasSeenBeforeTheHandlerIsPossibleToo) {
  whole("_start main load parse");
  whole("_start main load parse sigreturn handler");
  whole("_start main save parse");
  EXPECT_EQ(finish().at(1), "[truncated] parse sigreturn handler");
}

class ScriptedStacks final : public LiveStacks {
 public:
  std::optional<StackCopy> read(int32_t /*pid*/, int32_t /*tid*/, uint64_t /*sp*/) override {
    return present.bytes.empty() ? std::nullopt : std::optional(present);
  }
  bool is_allowed() const override { return true; }

  StackCopy present;
};

// The completer reads the stack just after each sample. Both strings have a letter for each sample:
// 'l' or 's' for the caller "load" or "save", and '-' for none. A '.' is time without a sample.
// An 'L' is an 'l' whose read is held up until the caller is "save". A 'w' is an 'l' whose copy is
// whole, and an 'n' one whose read fails.
void expect_live_callers(std::string_view true_callers, std::string_view expected) {
  constexpr uint64_t kTop = 0x7000'0000;
  const auto live = std::make_shared<ScriptedStacks>();
  Script script({.where = RecordedWhere::kThisMachine, .live_stacks = live});
  int64_t time_ns = 0;
  for (const char caller : true_callers) {
    time_ns += 10;
    if (caller == '.') continue;
    const FakeStack stack(caller == 's' ? "_start save parse walk" : "_start load parse walk",
                          kTop);
    const FakeStack read(caller == 'l' ? "_start load parse walk" : "_start save parse walk", kTop);
    const auto* bytes = reinterpret_cast<const uint8_t*>(read.words.data());
    const size_t size = read.words.size() * sizeof(uint64_t);
    live->present = {kTop - size,
                     {bytes, bytes + size},
                     script.clock_ns(time_ns + 1),
                     script.clock_ns(time_ns + (caller == 'L' ? 12 : 1))};
    if (caller == 'n') live->present = {};
    script.sample_copy(time_ns, kLeader, stack, caller == 'w' ? Script::kWholeStack : 2);
  }
  script.finish(time_ns);
  std::string found;
  for (const std::string& stack : script.sampled_stacks(kLeader)) {
    found += stack == "_start load parse walk"   ? 'l'
             : stack == "_start save parse walk" ? 's'
             : stack == "[truncated] parse walk" ? '-'
                                                 : '?';
  }
  EXPECT_EQ(found, expected);
}

TEST(LiveStackReads, ASampleGetsTheCallersThatTheReadsOnBothSidesAgreeOn) {
  expect_live_callers("lll", "-ll");
}

TEST(LiveStackReads, WithoutThemTheSampleBeforeServesUnlessReadsHaveContradictedIt) {
  expect_live_callers("wlllnn", "llllll");
  expect_live_callers("wllsl", "ll---");
  expect_live_callers("wllllllllllssnn", "l-lllllllll-s--");
}

TEST(LiveStackReads, OnceTheCallerHasChangedItTakesEightTrialsOfThreeReads) {
  expect_live_callers("lllllllllss", "-----------");
  expect_live_callers("llllllllllss", "-lllllllll-s");
}

TEST(LiveStackReads, ReadsThatAreFurtherApartThanACallerStaysVouchForNothing) {
  expect_live_callers("llllllssssssllllllll", "-lllll-sssss-lllllll");
  expect_live_callers("llllllssssssllllll......ll", "-lllll-sssss-lllll-l");
}

TEST(LiveStackReads, AReadThatWasHeldUpPastASampleIsNotFromBeforeIt) {
  expect_live_callers("llllllllllLLss", "-lllllllll--ss");
}

TEST(LiveStackReads, AChangeThatHidBetweenTwoReadsCastsDoubtOnAll) {
  expect_live_callers("llllllllllsl", "------------");
}

TEST(LiveStackReads, OneThatHidInAPauseCastsNoneOnManyCloserReads) {
  const std::string many(110, 'l');
  expect_live_callers(many + "s....ll", "-" + many.substr(1) + "--l");
  expect_live_callers(many + "sll", std::string(113, '-'));
  expect_live_callers("lllllllllls....ll", "-------------");
}

}  // namespace
}  // namespace sonde
