#include "passes/span_folding.h"

#include <gtest/gtest.h>

#include <random>

#include "analysis/lock_blame.h"
#include "analysis/schedule_stats.h"
#include "base/clock.h"
#include "model/stack_index.h"
#include "store/partial_file.h"

namespace sonde {
namespace {

// Threads that switch about every 50 µs, and now and then stall.
class BusyThreads {
 public:
  BusyThreads() {
    profile.coverage = {.switches = true, .sleep_states = true, .wakeups = true};
    const ProcessId process = profile.processes.add({});
    for (int tid = 1; tid <= 2; ++tid) {
      profile.threads.add(
          {.process = process, .tid = tid, .spans = {{.cpu = 0, .state = RunState::kRunning}}});
    }
  }

  void run_until(int64_t end_ns) {
    using enum RunState;
    for (const ThreadId id : profile.threads.ids()) {
      std::vector<StateSpan>& spans = profile.threads[id].spans;
      while (spans.back().start_ns < end_ns) {
        const auto add = [&](int64_t after_ns, StateSpan span) {
          span.start_ns = spans.back().start_ns + 1 + below(after_ns);
          spans.push_back(span);
        };
        const RunState wait = std::array{kSleeping, kSleeping, kBlocked, kPreempted}[below(4)];
        const bool is_woken = is_asleep(wait) && below(9) != 0;
        const int64_t wait_ns = below(5000) == 0 ? 30 * kNsPerMs : 40 * kNsPerUs;
        add(50 * kNsPerUs, {.waker = is_woken ? ThreadId(below(2)) : ThreadId(), .state = wait});
        if (is_woken) add(wait_ns, {.state = kWoken});
        add(is_woken ? 9 * kNsPerUs : wait_ns,
            {.cpu = static_cast<int16_t>(below(30) == 0), .state = kRunning});
      }
      profile.recording.duration_ns =
          std::max(profile.recording.duration_ns, spans.back().start_ns);
    }
  }

  Profile profile;

 private:
  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  std::mt19937_64 random_;
};

void expect_same_figures(const Profile& folded, const Profile& whole) {
  const ScheduleStats found = analyze_schedule(folded);
  const ScheduleStats truth = analyze_schedule(whole);
  EXPECT_EQ(found.wakeup_histogram, truth.wakeup_histogram);
  EXPECT_EQ(found.sleeps_ended_unseen, truth.sleeps_ended_unseen);
  for (size_t i = 0; i < truth.tasks.size(); ++i) {
    const auto sums = [](const TaskStats& task) {
      return std::tie(task.lifetime_ns, task.run_ns, task.migrations, task.wakers);
    };
    EXPECT_EQ(sums(found.tasks[i]), sums(truth.tasks[i]));
    for (const RunState state : kReportedStates) {
      const Timing one = found.tasks[i].timing_or_zeros(state);
      const Timing other = truth.tasks[i].timing_or_zeros(state);
      EXPECT_EQ(std::tie(one.count, one.total_ns, one.max_ns, one.max_at_ns),
                std::tie(other.count, other.total_ns, other.max_ns, other.max_at_ns));
      EXPECT_LE(one.p50_ns, 2 * other.p50_ns);
      EXPECT_GE(2 * one.p50_ns, other.p50_ns);
    }
  }
}

TEST(SpanFolding, ALiveRecordingStaysInItsBudgetWithExactFiguresAndAPartialFile) {
  constexpr size_t kBudget = 80'000;
  BusyThreads whole;
  BusyThreads live;
  SpanBudget budget(kBudget);
  PartialWriter writer;
  StringWriter file;
  for (int64_t end_ns = 0; end_ns < 8 * kNsPerSecond;) {
    end_ns += 400 * kNsPerMs;
    whole.run_until(end_ns);
    live.run_until(end_ns);
    if (budget.apply(live.profile)) std::tie(writer, file.text) = std::pair(PartialWriter(), "");
    writer.write_segment(live.profile, file);
    // The budget doubles in 16 s.
    EXPECT_LE(count_spans(live.profile), kBudget + kBudget * end_ns / (16 * kNsPerSecond));
  }
  EXPECT_GT(count_spans(whole.profile), 8 * kBudget);
  expect_same_figures(live.profile, whole.profile);
  EXPECT_TRUE(read_segments(file.text) == live.profile);
  EXPECT_EQ(live.profile.diagnostics.notes().size(), 1);

  for (const ThreadId id : whole.profile.threads.ids()) {
    const auto stalls_of = [&](const Profile& profile) {
      std::vector<Range<int64_t>> stalls;
      profile.threads[id].for_each_span([&](const StateSpan& span, int64_t end_ns) {
        if (span.folded_count == 0 && end_ns - span.start_ns > kNsPerMs) {
          stalls.push_back({span.start_ns, end_ns});
        }
      });
      return stalls;
    };
    EXPECT_FALSE(stalls_of(whole.profile).empty());
    EXPECT_EQ(stalls_of(live.profile), stalls_of(whole.profile));
  }
}

TEST(SpanFolding, NothingIsFoldedWithinTheBudget) {
  BusyThreads whole;
  BusyThreads live;
  for (BusyThreads* threads : {&whole, &live}) threads->run_until(50 * kNsPerMs);
  EXPECT_FALSE(SpanBudget().apply(live.profile));
  EXPECT_TRUE(live.profile == whole.profile);
}

// In each 100 µs the holder naps for 20 with the lock and for 60 without, and the other waits.
TEST(SpanFolding, BlameGoesOnlyToWhatTheHolderDidWithTheLock) {
  using enum RunState;
  Profile profile;
  const auto stack_of = [&](std::string_view name) {
    const FrameId frame = add_label_frame(profile, name);
    profile.frames[frame].address = {1};
    return profile.stacks.add({{}, frame});
  };
  const StackId locking = stack_of("locking");
  const StackId with_lock = stack_of("with_lock");
  const StackId without_lock = stack_of("without_lock");
  Thread waiter{profile.processes.add({})};
  Thread holder{waiter.process};
  constexpr int64_t kRounds = 10'000;
  for (int64_t at_ns = 0; at_ns < kRounds * 100'000; at_ns += 100'000) {
    waiter.spans.push_back({.start_ns = at_ns, .state = kRunning});
    waiter.spans.push_back({.start_ns = at_ns + 10'000,
                            .stack = locking,
                            .state = kSleeping,
                            .kind = WaitKind::kLock});
    waiter.spans.push_back({.start_ns = at_ns + 30'000, .state = kRunning});
    waiter.spans.push_back({.start_ns = at_ns + 90'000, .state = kPreempted});
    waiter.holders.push_back({at_ns + 20'000, ThreadId(1)});
    holder.spans.push_back({.start_ns = at_ns, .state = kRunning});
    holder.spans.push_back({.start_ns = at_ns + 10'000,
                            .stack = with_lock,
                            .state = kSleeping,
                            .kind = WaitKind::kDisk});
    holder.spans.push_back({.start_ns = at_ns + 30'000, .state = kRunning});
    holder.spans.push_back({.start_ns = at_ns + 40'000,
                            .stack = without_lock,
                            .state = kSleeping,
                            .kind = WaitKind::kSleep});
  }
  profile.threads.add(waiter);
  profile.threads.add(holder);
  FoldingRule rule;
  fold_spans_until(profile, 16'000, 9, rule);
  EXPECT_LE(count_spans(profile), 16'000);

  WaitTotal waits;
  waits.threads = {ThreadId(0)};
  waits.stacks = {locking};
  const LockBlame blame = blame_lock_waits(profile, waits);
  EXPECT_EQ(blame.total_ns, kRounds * 20'000);
  ASSERT_EQ(blame.causes.size(), 1);
  EXPECT_EQ(blame.causes[0].wait, WaitKind::kDisk);
  EXPECT_GT(blame.causes[0].total_ns, blame.total_ns * 95 / 100);
  EXPECT_GE(blame.unexplained_ns, 0);
}

}  // namespace
}  // namespace sonde
