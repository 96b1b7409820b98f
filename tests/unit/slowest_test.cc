#include "analysis/slowest.h"

#include <gtest/gtest.h>

#include <random>

#include "analysis/empty_turns.h"
#include "base/clock.h"
#include "profile_builder.h"

namespace sonde {
namespace {

// It starts with 20 usual requests.
class SlowRequest : public testing::Test {
 protected:
  SlowRequest() {
    profile.recording.duration_ns = kNsPerSecond;
    for (int64_t i = 1; i <= 20; ++i) add_request(i * kNsPerMs, 5'000);
  }

  void add_request(int64_t start_ns, int64_t length_ns) {
    thread.markers.push_back(
        {profile.strings.intern("request"), {}, start_ns, start_ns + length_ns});
  }

  ProfileBuilder builder;
  Profile& profile = builder.profile;
  Thread& thread = profile.threads[ThreadId(0)];
};

TEST_F(SlowRequest, ACauseIsNoLongerThanItsSpan) {
  add_request(30 * kNsPerMs, 50'000);
  thread.samples.push_back(
      {30 * kNsPerMs + 1, 1, builder.stack("main slow"), EventId(0), 1'000'000});

  const Slowest slowest = find_slowest(profile, {});
  ASSERT_EQ(slowest.groups.size(), 1);
  ASSERT_EQ(slowest.groups[0].causes.size(), 1);
  EXPECT_EQ(slowest.groups[0].causes[0].extra_ns, 50'000);
}

TEST_F(SlowRequest, WorkAfterTheLastSampleCountsAgainstAWaitForTheCpu) {
  add_request(100 * kNsPerMs, 145 * kNsPerMs);
  thread.spans = {
      {.start_ns = 0, .state = RunState::kRunning},
      {.start_ns = 160 * kNsPerMs, .state = RunState::kPreempted, .kind = WaitKind::kCpu},
      {.start_ns = 225 * kNsPerMs, .state = RunState::kRunning},
      {.start_ns = 300 * kNsPerMs, .state = RunState::kEnded}};
  thread.samples.push_back({159 * kNsPerMs, 1, builder.stack("main slow"), EventId(0), 59'000'000});

  const Slowest slowest = find_slowest(profile, {});
  const SpanCause& cause = slowest.groups.at(0).causes.at(slowest.spans.at(0).cause_index);
  EXPECT_EQ(cause.kind, SpanCause::Kind::kCpu);
  EXPECT_EQ(cause.extra_ns, 59 * kNsPerMs);
}

TEST(Slowest, SpansThatAreNeitherSlowNorUsualDoNotHideTheCause) {
  ProfileBuilder builder;
  Profile& profile = builder.profile;
  Thread& thread = profile.threads[ThreadId(0)];
  const auto add_span = [&](int64_t length_ms, std::string_view stack) {
    const int64_t start_ns = profile.recording.duration_ns;
    const int64_t end_ns = profile.recording.duration_ns += length_ms * kNsPerMs;
    thread.markers.push_back({profile.strings.intern("request"), {}, start_ns, end_ns});
    for (int64_t ns = start_ns; ns < end_ns; ns += kNsPerMs) {
      thread.samples.push_back({ns, 1, builder.stack(stack), EventId(0), 1'000'000});
    }
  };
  for (int i = 0; i < 100; ++i) add_span(1, "main parse");
  for (const int length_ms : {80, 80, 80, 400}) add_span(length_ms, "main rehash +burn");

  const Slowest slowest = find_slowest(profile, {});
  ASSERT_EQ(slowest.groups.at(0).slow_count, 1);
  EXPECT_EQ(profile.name_of(slowest.groups[0].causes.at(0).function), "rehash");
}

std::vector<int64_t> lengths_of_real_turns(const std::vector<int64_t>& lengths_ns) {
  std::vector<Range<int64_t>> turns;
  for (const int64_t length_ns : lengths_ns) turns.push_back({0, length_ns});
  remove_empty_turns(turns);
  std::vector<int64_t> kept;
  for (const Range<int64_t>& turn : turns) kept.push_back(turn.size());
  return kept;
}

TEST(EmptyTurns, AreTheShortestIfEachFollowsALongerOne) {
  std::mt19937 random(1);
  std::vector<int64_t> real;
  std::vector<int64_t> all;
  for (int i = 0; i < 1000; ++i) {
    all.push_back(real.emplace_back(5'000 + random() % 20'000));
    if (random() % 3 != 0) all.push_back(2'000 + random() % 2'000);
  }
  EXPECT_NEAR(std::ssize(lengths_of_real_turns(all)), 1000, 3);
  EXPECT_EQ(lengths_of_real_turns(real), real);
}

TEST(EmptyTurns, AreNotRequestsOfTwoKindsInNoOrderOrInTurn) {
  std::mt19937 random(1);
  std::vector<int64_t> mixed;
  std::vector<int64_t> alternating;
  for (int i = 0; i < 1000; ++i) {
    mixed.push_back(random() % 4 == 0 ? 3'000 + random() % 100 : 40'000 + random() % 100);
    alternating.push_back(i % 2 == 0 ? 100'000 : 900'000);
  }
  EXPECT_EQ(lengths_of_real_turns(mixed), mixed);
  EXPECT_EQ(lengths_of_real_turns(alternating), alternating);
}

// A loop that waits for work in `loop`, and is otherwise told what to do.
class Turns : public testing::Test {
 protected:
  void add_turns(int count) {
    for (int i = 0; i < count; ++i) {
      sleep("main loop", WaitKind::kNetwork, 1000);
      pause();
    }
  }

  // "+" makes it another place in the same function.
  void pause() { sleep("main +loop", WaitKind::kSleep, 100); }

  void sleep(const std::string& stack, WaitKind kind, int64_t length_us) {
    add({.stack = builder_.stack(stack + " label"), .state = RunState::kSleeping, .kind = kind},
        length_us);
    add({.state = RunState::kRunning}, 10);
  }

  Slowest finish() {
    add({.state = RunState::kEnded}, 0);
    builder_.profile.recording.duration_ns = now_ns_;
    builder_.profile.recording.command = {"app"};
    builder_.profile.frames[builder_.profile.stacks[builder_.stack("label")].frame].address = {};
    return find_slowest(builder_.profile, {});
  }

 private:
  void add(StateSpan span, int64_t length_us) {
    span.start_ns = std::exchange(now_ns_, now_ns_ + length_us * kNsPerUs);
    builder_.profile.threads[ThreadId(0)].spans.push_back(span);
  }

  ProfileBuilder builder_;
  int64_t now_ns_ = 0;
};

TEST_F(Turns, ThoseOfAPacedLoopThatNeedNotWaitForWorkAreNotOneSlowTurn) {
  add_turns(30);
  for (int i = 0; i < 500; ++i) pause();
  add_turns(30);
  EXPECT_EQ(finish().spread.max_ns, 120 * kNsPerUs);
}

TEST_F(Turns, OneThatRetriesIsSlow) {
  add_turns(30);
  for (int i = 0; i < 500; ++i) sleep("main loop retry", WaitKind::kSleep, 100);
  add_turns(30);
  EXPECT_EQ(finish().spread.max_ns, (120 + 500 * 110) * kNsPerUs);
}

}  // namespace
}  // namespace sonde
