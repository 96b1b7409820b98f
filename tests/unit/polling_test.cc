#include <gmock/gmock.h>

#include "agent/sampler/host_code.h"
#include "agent/sampler/preloading.h"
#include "base/clock.h"
#include "os/job_control.h"
#include "source/poll/cpu_ledger.h"
#include "source/poll/poll_source.h"
#include "source/poll/thread_clock.h"
#include "source/poll/tick_watch.h"

namespace sonde {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kTickNs = 4 * kNsPerMs;
constexpr int64_t in_ns(double ms) { return static_cast<int64_t>(ms * kNsPerMs); }

TEST(CpuLedger, GivesALongSystemCallItsTicksAndTheRestToTheNextSample) {
  CpuLedger ledger(kTickNs, 0, 0);
  ledger.on_timer_start(0, true);
  EXPECT_EQ(ledger.weigh_sample(in_ns(4), true, false), in_ns(4));
  EXPECT_EQ(ledger.take_remainder(in_ns(90), in_ns(80), false).kernel_ns, 0);
  EXPECT_EQ(ledger.weigh_sample(in_ns(107), true, true), in_ns(100));
  EXPECT_EQ(ledger.weigh_sample(in_ns(108), true, false), in_ns(4));
}

TEST(CpuLedger, ChargesNoStackWithTheTimeBeforeTheTimerOrOfASilence) {
  CpuLedger ledger(kTickNs, 0, 0);
  ledger.on_timer_start(in_ns(30), true);
  EXPECT_EQ(ledger.weigh_sample(in_ns(32), true, false), in_ns(2));
  EXPECT_EQ(ledger.weigh_sample(in_ns(532), true, false), in_ns(32));
  EXPECT_EQ(ledger.take_remainder(in_ns(533), 0, true).other_ns, in_ns(30 + 468 + 1));
}

TEST(CpuLedger, KeepsKernelTimeFromTheSamplesOfAUserTimeTimer) {
  CpuLedger ledger(kTickNs, in_ns(1000), in_ns(500));
  int64_t sampled_ns = 0;
  CpuLedger::Remainder rest;
  for (int step = 1; step <= 100; ++step) {
    sampled_ns += ledger.weigh_sample(in_ns(1000 + 12 * step), false, false);
    const int system_ms = 500 + 8 * step / 10 * 10;
    const auto part = ledger.take_remainder(in_ns(1000 + 12 * step), in_ns(system_ms), step == 100);
    rest.kernel_ns += part.kernel_ns;
    rest.other_ns += part.other_ns;
  }
  EXPECT_EQ(sampled_ns, in_ns(400));
  EXPECT_EQ(rest.kernel_ns, in_ns(800));
  EXPECT_EQ(rest.other_ns, 0);
}

class SleepCounter final : public EventSink {
 public:
  void begin(const SourceInfo& /*info*/) override {}
  void on_event(const Event& event) override {
    const auto& change = std::get<SwitchEvent>(event.body);
    EXPECT_GE(event.time_ns, last_ns_);
    if (is_asleep_) slept_ns += event.time_ns - last_ns_;
    is_asleep_ = change.out && !change.preempted;
    sleep_count += is_asleep_ ? 1 : 0;
    last_ns_ = event.time_ns;
  }

  int64_t slept_ns = 0;
  int sleep_count = 0;

 private:
  int64_t last_ns_ = 0;
  bool is_asleep_ = false;
};

// It runs in the second half of every 20 ms, and its sums lag while it does.
TEST(ThreadClock, DoesNotTakeTheLagOfTheSumsForSleep) {
  SleepCounter counter;
  ThreadClock clock({0, 1, 1}, {}, kTickNs, counter);
  for (int round = 0; round < 50; ++round) {
    clock.see_asleep(in_ns(20 * round + 1), {in_ns(10 * round), 0, round});
    clock.see_same_sleep(in_ns(20 * round + 9));
    clock.see_running(in_ns(20 * round + 13), {in_ns(10 * round), 0, round + 1}, false);
    clock.see_running(in_ns(20 * round + 17), {in_ns(10 * round + 4), 0, round + 1}, false);
  }
  EXPECT_NEAR(counter.slept_ns, in_ns(500), in_ns(8));
}

// The thread falls asleep between the reading of its sums and that of its state.
TEST(ThreadClock, DoesNotSplitASleepWhoseSumsCameLate) {
  SleepCounter counter;
  ThreadClock clock({0, 1, 1}, {}, kTickNs, counter);
  EXPECT_TRUE(clock.see_asleep(in_ns(2), {in_ns(1), 0, 1}));
  EXPECT_FALSE(clock.see_asleep(in_ns(6), {in_ns(2), 0, 1}));
  EXPECT_TRUE(clock.see_asleep(in_ns(22), {in_ns(3), 0, 2}));
  clock.see_running(in_ns(40), {in_ns(3), 0, 3}, true);
  EXPECT_EQ(counter.sleep_count, 2);
  EXPECT_EQ(counter.slept_ns, in_ns(37));
}

class TickVerdict : public testing::Test {
 protected:
  std::optional<size_t> verdict() const {
    return thread_ticked_in_user_space(before, after, in_ns(8));
  }

  // The first thread is on another CPU, and the second on ours.
  TickReading before{in_ns(7.75), 0,         in_ns(40),
                     in_ns(20),   in_ns(60), {{in_ns(30), 0, 5}, {in_ns(30), 0, 5}}};
  TickReading after{in_ns(8.04), in_ns(0.02),  in_ns(48),
                    in_ns(20),   in_ns(64.27), {{in_ns(34), 0, 5}, {in_ns(30.27), 0, 6}}};
};

TEST_F(TickVerdict, IsTheThreadThatWeTookTheCpuFrom) { EXPECT_EQ(verdict(), 1); }

TEST_F(TickVerdict, IsNoneIfAnyTickWasInTheKernel) {
  after.system_ns += kTickNs;
  EXPECT_EQ(verdict(), std::nullopt);
}

TEST_F(TickVerdict, IsNoneWithoutATick) {
  after.user_ns = before.user_ns;
  EXPECT_EQ(verdict(), std::nullopt);
}

TEST_F(TickVerdict, IsNoneIfItRanOnWhileWeWaited) {
  after.own_queued_ns = in_ns(0.08);
  EXPECT_EQ(verdict(), std::nullopt);
}

TEST_F(TickVerdict, IsNoneIfWeWokeInAnotherInterrupt) {
  for (const double time_ms : {7.99, 8.3}) {
    after.time_ns = in_ns(time_ms);
    after.cpu_ns = in_ns(60.27);
    EXPECT_EQ(verdict(), std::nullopt);
  }
}

TEST_F(TickVerdict, IsNoneIfItLostTheCpuJustBeforeOrCameFromAnother) {
  for (const double run_ms : {30.245, 32.0}) {
    after.threads[1].run_ns = in_ns(run_ms);
    EXPECT_EQ(verdict(), std::nullopt);
  }
}

TEST_F(TickVerdict, NeedsABriefRunToHaveBeenTheOnlyOne) {
  after.threads[1].run_ns = in_ns(30.05);
  EXPECT_EQ(verdict(), std::nullopt);
  after.cpu_ns = in_ns(60.05);
  EXPECT_EQ(verdict(), 1);
}

TEST(LookPace, SlowsOnlyIfOurTimeIsTakenFromTheProgram) {
  EXPECT_EQ(pause_between_looks_ns(kTickNs, in_ns(0.2), 1, 2), kTickNs);
  EXPECT_EQ(pause_between_looks_ns(kTickNs, in_ns(0.2), 2, 2), in_ns(20));
  EXPECT_EQ(pause_between_looks_ns(kTickNs, in_ns(5), 50, 2), in_ns(32));
  EXPECT_EQ(pause_between_looks_ns(kTickNs, in_ns(5), 50, 64), in_ns(10));
  EXPECT_EQ(pause_between_looks_ns(in_ns(100), in_ns(5), 50, 2), in_ns(100));
}

TEST(CodeSearch, FindsIoUringOnlyWhereItsNumberGoesToASystemCall) {
  EXPECT_TRUE(x86_64::sets_up_io_uring("\xb8\xa9\x01\0\0\x89\xff\x0f\x05"sv));
  EXPECT_FALSE(x86_64::sets_up_io_uring("\xbf\xa9\x01\0\0\xe8\0\0\0\0"sv));
  EXPECT_FALSE(x86_64::sets_up_io_uring("\xe8\xa9\x01\0\0\x0f\x05"sv));
  // mov x8, #425; svc #0, and the same with x0
  EXPECT_TRUE(aarch64::sets_up_io_uring("\x28\x35\x80\xd2\x01\0\0\xd4"sv));
  EXPECT_FALSE(aarch64::sets_up_io_uring("\x20\x35\x80\xd2\x01\0\0\xd4"sv));
}

TEST(CodeSearch, FindsOnlyTheSystemCallsThatAreGuarded) {
  std::vector<x86_64::SyscallSite> sites;
  x86_64::for_each_libc_site(
      "\x0f\x05\xb8\x01\0\0\0\x0f\x05\xb8\x83\0\0\0\x0f\x05\xb8\x83\0\0\0\xc3"sv, 1000,
      [&](const auto& site) { sites.push_back(site); });
  ASSERT_EQ(sites.size(), 1);
  EXPECT_EQ(sites[0].address, 1009);
  EXPECT_THAT(sites[0].instruction, testing::ElementsAre(0xb8, 0x83, 0, 0, 0));
}

TEST(CodeSearch, MovesOnlyInstructionsOfAarch64ThatWorkAnywhere) {
  constexpr uint32_t kSigaltstack = 0xd2801088;  // mov x8, #132
  constexpr uint32_t kRead = 0xd28007e8;
  constexpr uint32_t kSvc = 0xd4000001;
  constexpr uint32_t kClearX1 = 0xd2800001;
  constexpr uint32_t kAdrX1 = 0x10000041;
  const std::array code = {kSigaltstack, kClearX1, kSvc, kRead, kSvc, kSigaltstack, kAdrX1, kSvc};
  std::vector<aarch64::SyscallSite> sites;
  aarch64::for_each_libc_site({reinterpret_cast<const char*>(code.data()), sizeof code}, 1000,
                              [&](const auto& site) { sites.push_back(site); });
  ASSERT_EQ(sites.size(), 1);
  EXPECT_EQ(sites[0].address, 1004);
  EXPECT_EQ(sites[0].instruction, kClearX1);
}

// Its path says what it is.
class PretendedProgram {
 public:
  explicit PretendedProgram(const char* path) : path_(path) {}

  bool is_runnable() const { return path_ != "missing"; }
  bool gains_privileges() const { return path_ == "setuid"; }
  std::string_view read_at(uint64_t offset, std::span<char> buffer) const {
    const std::string all = content();
    return {buffer.data(), all.copy(buffer.data(), buffer.size(), std::min(offset, all.size()))};
  }

 private:
  std::string content() const {
    if (path_ == "loop") return "#!loop";
    if (path_.starts_with("script of ")) return "#! " + path_.substr(10) + " -x\necho";
    struct {
      Elf64_Ehdr header;
      std::array<Elf64_Phdr, 2> segments;
    } file{{{0x7f, 'E', 'L', 'F', ELFCLASS64}}};
    file.header.e_machine = path_ == "arm" ? EM_AARCH64 : EM_X86_64;
    file.header.e_phoff = sizeof file.header;
    file.header.e_phnum = 2;
    file.segments[1].p_type = path_ == "static" ? PT_LOAD : PT_INTERP;
    return {reinterpret_cast<const char*>(&file), sizeof file};
  }

  std::string path_;
};

TEST(Preloading, IsOnlyForProgramsWhoseLoaderTakesItSilently) {
  using enum Preloading;
  const auto of = [](const char* path) { return preloading_into(PretendedProgram(path)); };
  for (const char* path : {"dynamic", "script of dynamic"}) EXPECT_EQ(of(path), kWorks) << path;
  for (const char* path : {"static", "setuid", "arm", "script of static"}) {
    EXPECT_EQ(of(path), kFails) << path;
  }
  for (const char* path : {"missing", "script of missing", "loop"}) {
    EXPECT_EQ(of(path), kNotRunnable) << path;
  }
}

TEST(JobControl, StopsUsOnlyWithTheProgramOrIfWeAloneWereAsked) {
  EXPECT_EQ(decide_own_stop(Suspension::kStopped, 0), OwnStop::kStop);
  EXPECT_EQ(decide_own_stop(Suspension::kIgnoring, 0), OwnStop::kDiscard);
  EXPECT_EQ(decide_own_stop(Suspension::kHandling, in_ns(3000)), OwnStop::kWait);
  EXPECT_EQ(decide_own_stop(Suspension::kHandling, in_ns(60'000)), OwnStop::kDiscard);
  EXPECT_EQ(decide_own_stop(Suspension::kUnaware, in_ns(1)), OwnStop::kWait);
  EXPECT_EQ(decide_own_stop(Suspension::kUnaware, in_ns(300)), OwnStop::kStop);
}

}  // namespace
}  // namespace sonde
