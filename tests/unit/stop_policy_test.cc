#include "session/stop_policy.h"

#include <gtest/gtest.h>

namespace sonde {
namespace {

ReceivedSignal sent_by_kill(int number) { return {.number = number, .would_end_us = true}; }
ReceivedSignal sent_by_kernel(int number) {
  return {.number = number, .is_from_kernel = true, .would_end_us = true};
}

TEST(StopPolicy, SavesAfterTheFirstRequestAndLeavesTheProgramAlone) {
  StopPolicy policy;
  policy.on_signal(sent_by_kill(SIGHUP), false, 5);
  policy.on_signal(sent_by_kill(SIGINT), true, 6);
  policy.on_signal(sent_by_kill(SIGINT), true, 7);
  EXPECT_EQ(policy.stop_recording_at_ns(), 5 + StopPolicy::kGraceNs);
  EXPECT_EQ(policy.end_program_at_ns(), INT64_MAX);
  EXPECT_FALSE(policy.program_ignores_requests());
}

TEST(StopPolicy, RecordsOnAfterOtherSignalsAndUnderNohup) {
  StopPolicy policy;
  for (const int number : {SIGUSR1, SIGALRM, SIGXCPU, SIGRTMIN}) {
    policy.on_signal(sent_by_kill(number), false, 0);
  }
  policy.on_signal({.number = SIGHUP, .would_end_us = false}, true, 0);
  EXPECT_EQ(policy.stop_recording_at_ns(), INT64_MAX);
  EXPECT_EQ(policy.signal(), 0);
}

TEST(StopPolicy, EndsTheProgramOnlyAtTwoKeystrokesInQuickSuccession) {
  constexpr int64_t kLateNs = StopPolicy::kDoubleKeystrokeNs;
  StopPolicy policy;
  policy.on_signal(sent_by_kernel(SIGINT), false, 0);
  policy.on_signal(sent_by_kernel(SIGINT), false, kLateNs);
  EXPECT_EQ(policy.stop_recording_at_ns(), INT64_MAX);
  policy.on_signal(sent_by_kernel(SIGINT), false, kLateNs + 1);
  EXPECT_EQ(policy.end_program_at_ns(), kLateNs + 1 + StopPolicy::kGraceAfterKeystrokesNs);
  EXPECT_FALSE(policy.is_ended_by_time_limit());
}

TEST(StopPolicy, KeepsTheTimeLimitAndKnowsOfAnEarlierSigterm) {
  StopPolicy policy;
  policy.set_time_limit(10);
  policy.on_signal(sent_by_kill(SIGTERM), false, 9);
  EXPECT_EQ(policy.stop_recording_at_ns(), 10);
  EXPECT_TRUE(policy.is_ended_by_time_limit() && policy.program_has_had_sigterm());
}

TEST(StopPolicy, SavesAtOnceAtOurOwnCpuLimit) {
  StopPolicy policy;
  policy.on_signal(sent_by_kernel(SIGXCPU), false, 3);
  EXPECT_EQ(policy.stop_recording_at_ns(), 3);
  EXPECT_EQ(policy.end_program_at_ns(), INT64_MAX);
}

}  // namespace
}  // namespace sonde
