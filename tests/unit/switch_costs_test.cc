#include <gmock/gmock.h>

#include "base/clock.h"
#include "script.h"

namespace sonde {
namespace {

constexpr int64_t kRounds = 250;

// What each run has grown by, if the kernel's account has `shortfall_ns` more than the runs.
int64_t cost_of_switch_ns(int64_t run_ns, int64_t sleep_ns, int64_t shortfall_ns,
                          bool has_rough_switches = false) {
  Script script({.has_switches = true, .has_rough_switches = has_rough_switches});
  const int64_t round_ns = run_ns + sleep_ns;
  for (int64_t round = 0; round < kRounds; ++round) {
    script.run(round * round_ns, kLeader);
    script.sleep(round * round_ns + run_ns, kLeader);
  }
  script.finish(kRounds * round_ns, kRounds * run_ns + shortfall_ns);
  const int64_t cost_ns = script.time_ns_in(RunState::kRunning, kLeader) / kRounds - run_ns;
  EXPECT_EQ(script.time_ns_in(RunState::kSleeping, kLeader), kRounds * (sleep_ns - cost_ns));
  return cost_ns;
}

TEST(SwitchCosts, AShortfallIsSharedIfSwitchesCanExplainIt) {
  EXPECT_EQ(cost_of_switch_ns(10'000, 90'000, kRounds * 25'000), 25'000);
  EXPECT_EQ(cost_of_switch_ns(10'000, 90'000, kRounds * 25'000 + 1), 0);
  EXPECT_EQ(cost_of_switch_ns(10'000, 90'000, kRounds * 25'000, true), 0);
}

TEST(SwitchCosts, LessThanFiveMillisecondsOrTwoPercentIsNoShortfall) {
  EXPECT_EQ(cost_of_switch_ns(10'000, 90'000, 5 * kNsPerMs), 20'000);
  EXPECT_EQ(cost_of_switch_ns(10'000, 90'000, 5 * kNsPerMs - 1), 0);
  // 6 ms of 300, and of 301.
  EXPECT_EQ(cost_of_switch_ns(1'176'000, 90'000, 6 * kNsPerMs), 24'000);
  EXPECT_EQ(cost_of_switch_ns(1'180'000, 90'000, 6 * kNsPerMs), 0);
}

TEST(SwitchCosts, ARunGrowsByNoMoreThanTheSleepAfterIt) {
  EXPECT_EQ(cost_of_switch_ns(10'000, 3'000, 5 * kNsPerMs), 3'000);
}

TEST(SwitchCosts, WhatWouldOverlapTheNextRunOnTheCpuGoesToTheOthers) {
  Script script;
  for (int64_t start_ns = 0; start_ns < kRounds * 100'000; start_ns += 100'000) {
    script.run(start_ns, kLeader);
    script.sleep(start_ns + 10'000, kLeader);
    script.run(start_ns + 12'000, kSecond.on(kLeader.cpu));
    script.sleep(start_ns + 22'000, kSecond.on(kLeader.cpu));
  }
  script.finish(kRounds * 100'000, kRounds * (20'000 + 24'000));
  EXPECT_EQ(script.time_ns_in(RunState::kRunning, kLeader), kRounds * (10'000 + 2'000));
  EXPECT_EQ(script.time_ns_in(RunState::kRunning, kSecond), kRounds * (10'000 + 22'000));
}

}  // namespace
}  // namespace sonde
