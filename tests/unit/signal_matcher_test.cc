#include "os/signal_matcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace sonde {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr int64_t kWindowNs = SignalMatcher::kWindowNs;
const ReceivedSignal kTerm{.number = SIGTERM, .sender_pid = 7};
const ReceivedSignal kRealTime{.number = SIGRTMIN, .sender_pid = 7};

std::vector<int> missed(SignalMatcher& matcher, int64_t now_ns = 10 * kWindowNs) {
  std::vector<int> numbers;
  for (const auto& entry : matcher.take_missed(now_ns)) numbers.push_back(entry.signal.number);
  return numbers;
}

TEST(SignalMatcher, PassesOnEachLoneSignalAfterItsOwnWindow) {
  SignalMatcher matcher;
  EXPECT_EQ(matcher.next_deadline_ns(), INT64_MAX);
  matcher.add({.own = {kTerm}}, 0);
  matcher.add({.own = {kTerm}}, 20);
  EXPECT_THAT(missed(matcher, kWindowNs - 1), IsEmpty());
  EXPECT_THAT(missed(matcher, kWindowNs), ElementsAre(SIGTERM));
  EXPECT_EQ(matcher.next_deadline_ns(), kWindowNs + 20);
  EXPECT_THAT(missed(matcher), ElementsAre(SIGTERM));
}

TEST(SignalMatcher, MergesTheTwoSignalsOfTimeoutHoweverTheyAreRead) {
  for (const std::vector<SignalRound>& rounds : std::vector<std::vector<SignalRound>>{
           {{.own = {kTerm}, .in_group = {kTerm}}},
           {{.own = {kTerm, kTerm}, .in_group = {kTerm}}},
           {{.own = {kTerm}}, {.own = {kTerm}, .in_group = {kTerm}}}}) {
    SignalMatcher matcher;
    for (int64_t now_ns = 0; const SignalRound& round : rounds) matcher.add(round, ++now_ns);
    EXPECT_THAT(missed(matcher), IsEmpty());
  }
}

TEST(SignalMatcher, MergesNeitherRealTimeSignalsNorThoseOfTwoSenders) {
  SignalMatcher matcher;
  matcher.add({.own = {kRealTime, {.number = SIGTERM, .sender_pid = 8}}}, 0);
  matcher.add({.own = {kRealTime, kTerm}, .in_group = {kRealTime, kTerm}}, 1);
  EXPECT_THAT(missed(matcher), ElementsAre(SIGRTMIN, SIGTERM));
}

TEST(SignalMatcher, PassesOnASignalThatFollowsABurstToTheGroup) {
  SignalMatcher matcher;
  matcher.add({.own = {kTerm}, .in_group = {kTerm, kTerm, kTerm}}, 0);
  matcher.add({.own = {kTerm}}, 1);
  EXPECT_THAT(missed(matcher), ElementsAre(SIGTERM));
}

TEST(SignalMatcher, MatchesASweepInEitherOrderAndFromAnySender) {
  const ReceivedSignal by_another{.number = SIGTERM, .sender_pid = 8};
  const SignalRound ours{.own = {kTerm}, .program_is_in_group = false};
  const SignalRound theirs{.in_group = {by_another}, .outside_group = {by_another}};
  for (const bool we_are_first : {true, false}) {
    SignalMatcher matcher;
    matcher.add(we_are_first ? ours : theirs, 0);
    EXPECT_THAT(missed(matcher, kWindowNs - 1), IsEmpty());
    matcher.add(we_are_first ? theirs : ours, kWindowNs - 1);
    EXPECT_THAT(missed(matcher), IsEmpty());
  }
}

TEST(SignalMatcher, ForgetsAReportAfterTheWindow) {
  SignalMatcher matcher;
  matcher.add({.in_group = {kTerm}}, 0);
  EXPECT_THAT(missed(matcher, matcher.next_deadline_ns()), IsEmpty());
  matcher.add({.own = {kTerm}}, kWindowNs + 1);
  EXPECT_THAT(missed(matcher), ElementsAre(SIGTERM));
}

TEST(SignalMatcher, PassesEachGroupSignalToAProgramOutsideTheGroup) {
  SignalMatcher matcher;
  const SignalRound round{.own = {kTerm}, .in_group = {kTerm}, .program_is_in_group = false};
  matcher.add(round, 0);
  matcher.add(round, 1);
  const std::vector<SignalMatcher::Missed> passed = matcher.take_missed(2 * kWindowNs);
  ASSERT_EQ(passed.size(), 2);
  EXPECT_TRUE(passed[0].was_for_group && passed[1].was_for_group);
}

TEST(SignalMatcher, NeedsNoWitnessForAKeystroke) {
  SignalMatcher matcher;
  matcher.add({.own = {{.number = SIGINT, .is_from_kernel = true},
                       {.number = SIGHUP, .is_from_kernel = true}}},
              0);
  EXPECT_THAT(missed(matcher), ElementsAre(SIGHUP));
}

}  // namespace
}  // namespace sonde
