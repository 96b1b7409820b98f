#include "source/proc/blocked_thread_watcher.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <map>

namespace sonde {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr int32_t kWatchedPid = 10;

struct ObservationLog final : EventSink {
  void begin(const SourceInfo& /*info*/) override {}
  void on_event(const Event& event) override {
    EXPECT_EQ(event.pid, kWatchedPid);
    if (const auto* target = std::get_if<TargetEvent>(&event.body)) {
      targets.push_back(
          fmt::format("{} on {}{:#x}", event.tid, target->name, target->lock_address));
      return;
    }
    std::string& text = seen.emplace_back(fmt::format("{}: {} ", event.time_ns, event.tid));
    if (const auto* lock = std::get_if<HolderEvent>(&event.body)) {
      text += fmt::format("waits for {}", lock->holder_tid);
      return;
    }
    const auto& blocked = std::get<BlockedEvent>(event.body);
    text += std::map<WaitKind, std::string>{{WaitKind::kSleep, "sleeps"},
                                            {WaitKind::kLock, "locks"},
                                            {WaitKind::kIdle, "idles"},
                                            {WaitKind::kCrowded, "crowds"}}[blocked.kind];
    if (!blocked.has_stack) return;
    EXPECT_EQ(blocked.stack.user_registers->get(program_counter_number(Arch::kX86_64)), 0x401000U);
    text += fmt::format(" at {:#x}, {} bytes in {}",
                        blocked.stack.user_registers->get(stack_pointer_number(Arch::kX86_64)),
                        blocked.stack.user_stack.size(), blocked.read_duration_ns);
    text += blocked.stack.runtime_frames;
  }

  std::vector<std::string> seen;
  std::vector<std::string> targets;
};

// The process has memory from 0x10000 to 0x14000. Only reading it takes time: 1 ns for each byte.
class Watching : public testing::Test {
 protected:
  static constexpr uint64_t kLowestAddress = 0x10000;
  static constexpr uint64_t kWordAddress = 0x10100;
  static constexpr uint64_t kSleepersSp = 0x11000;  // 12288 bytes from the end

  // What /proc/TID/syscall says from now on.
  void set_call(int32_t tid, const std::string& text) {
    UniqueFd& file = call_files[tid];
    if (!file) file = UniqueFd(memfd_create("syscall", MFD_CLOEXEC));
    ASSERT_EQ(ftruncate(file.get(), 0), 0);
    ASSERT_EQ(pwrite(file.get(), text.data(), text.size(), 0), std::ssize(text));
  }
  static std::string call_text(int number, uint64_t word, int value, uint64_t sp) {
    return fmt::format("{} {:#x} 0x80 {:#x} 0x0 0x0 0x0 {:#x} 0x401000\n", number, word, value, sp);
  }
  static std::string nanosleep_at(uint64_t sp = kSleepersSp) {
    return call_text(SYS_nanosleep, 0, 0, sp);
  }
  // glibc waits for a mutex while its word is 2.
  static std::string futex_on(uint64_t word, int value) {
    return call_text(SYS_futex, word, value, kSleepersSp);
  }

  void fall_asleep(int32_t tid, int64_t time_ns, const std::string& call = nanosleep_at()) {
    set_call(tid, call);
    watcher.on_switch(kWatchedPid, tid, time_ns, true);
  }
  void wake_up(int32_t tid, int64_t time_ns) {
    watcher.on_switch(kWatchedPid, tid, time_ns, false);
  }
  // It sleeps again from 1 ms on.
  void sleep_after_wait_of(int64_t wait_ns) {
    fall_asleep(11, 0);
    wake_up(11, wait_ns);
    fall_asleep(11, kNsPerMs);
  }
  void set_holder(int32_t tid) {
    std::memcpy(&memory[kWordAddress + 8 - kLowestAddress], &tid, sizeof tid);
  }

  std::vector<std::string> look_at(int64_t time_ns) {
    now_ns = time_ns;
    watcher.look();
    ObservationLog log;
    observations.deliver_until(INT64_MAX, log);
    targets = log.targets;
    return log.seen;
  }

  Bytes read_memory(uint64_t address, std::span<uint8_t> buffer) {
    before_read(++read_count);
    const Bytes rest = Bytes(memory).subspan(address - kLowestAddress);
    const size_t size = std::min(rest.size(), buffer.size());
    std::memcpy(buffer.data(), rest.data(), size);
    now_ns += static_cast<int64_t>(size);
    return buffer.first(size);
  }
  UniqueFd open_call(int32_t tid) {
    if (open_error == 0) return UniqueFd(dup(call_files.at(tid).get()));
    errno = open_error;
    return {};
  }

  int64_t now_ns = 0;
  std::vector<uint8_t> memory = std::vector<uint8_t>(0x4000);
  std::map<int32_t, UniqueFd> call_files;
  std::vector<std::string> targets;
  std::string runtime_frames;
  int open_error = 0;
  int read_count = 0;
  std::function<void(int)> before_read = [](int /*number*/) {};
  Observations observations;
  Diagnostics diagnostics;
  BlockedThreadWatcher watcher{
      Arch::kX86_64,
      observations,
      diagnostics,
      {.now_ns = [this] { return now_ns; },
       .open_call = [this](int32_t tid) { return open_call(tid); },
       .read_memory = [this](int32_t /*tid*/, uint64_t address,
                             std::span<uint8_t> buffer) { return read_memory(address, buffer); },
       .read_link = [](int32_t /*tid*/, int fd) { return fmt::format("/file/{}/", fd); },
       .read_runtime_frames = [this](int32_t, int32_t) { return runtime_frames; }}};
};

TEST_F(Watching, NamesTheFileOrTheLockOfAWait) {
  fall_asleep(11, 100, call_text(SYS_fsync, 7, 0, kSleepersSp));
  fall_asleep(12, 200, futex_on(kWordAddress, 2));
  fall_asleep(13, 300);
  look_at(1000);
  EXPECT_THAT(targets, ElementsAre("11 on /file/7/0x0", "12 on 0x10100"));
}

TEST_F(Watching, NamesTheDescriptorOfTheCallThatItIsInNow) {
  fall_asleep(11, 100, call_text(SYS_fsync, 7, 0, kSleepersSp));
  before_read = [&](int /*number*/) { set_call(11, call_text(SYS_fsync, 8, 0, kSleepersSp)); };
  look_at(1000);
  EXPECT_THAT(targets, ElementsAre("11 on /file/8/0x0"));
}

TEST_F(Watching, ReadsEachSleeperOnceAndTheLongestAsleepFirst) {
  fall_asleep(12, 100);
  fall_asleep(11, 200, nanosleep_at(0x13000));
  EXPECT_TRUE(watcher.is_busy());
  EXPECT_THAT(look_at(1000), ElementsAre("1000: 12 sleeps at 0x11000, 12288 bytes in 12288",
                                         "13288: 11 sleeps at 0x13000, 4096 bytes in 4096"));
  EXPECT_FALSE(watcher.is_busy());
  EXPECT_THAT(look_at(kNsPerSecond), IsEmpty());
}

TEST_F(Watching, LeavesAloneWhoHasWokenFromALongWaitOrEnded) {
  fall_asleep(11, 0);
  wake_up(11, 500 * kNsPerUs);
  fall_asleep(11, 400 * kNsPerUs);  // a late record from another CPU
  fall_asleep(12, 0);
  watcher.on_exit(12);
  fall_asleep(13, 0, "running\n");
  EXPECT_THAT(look_at(kNsPerMs), IsEmpty());
  EXPECT_EQ(read_count, 0);
  EXPECT_THAT(diagnostics.notes(), IsEmpty());
}

TEST_F(Watching, TellsOfADeniedReadButNotOfAThreadThatIsGone) {
  open_error = ENOENT;
  fall_asleep(11, 0);
  EXPECT_THAT(look_at(1000), IsEmpty());
  EXPECT_THAT(diagnostics.notes(), IsEmpty());
  open_error = EPERM;
  fall_asleep(12, 2000);
  EXPECT_THAT(look_at(3000), IsEmpty());
  EXPECT_THAT(diagnostics.notes(),
              ElementsAre(testing::Field(&Note::text, testing::HasSubstr("ptrace"))));
}

TEST_F(Watching, OfAShortWaitOnlyTheInnerStackHasToBeReadInTime) {
  sleep_after_wait_of(500 * kNsPerUs - 1);
  wake_up(11, 1'100'000);  // the records lag, and it is asleep once more
  EXPECT_THAT(look_at(2'000'000),
              ElementsAre("2000000: 11 sleeps at 0x11000, 12288 bytes in 4096"));
}

TEST_F(Watching, AWaitThatHasLastedIsLongWhateverCameBefore) {
  sleep_after_wait_of(1000);
  EXPECT_THAT(look_at(4'000'001),
              ElementsAre("4000001: 11 sleeps at 0x11000, 12288 bytes in 12288"));
}

TEST_F(Watching, ReadsASleeperAgainOnceItsInterpreterIsKnown) {
  fall_asleep(11, 0);
  EXPECT_THAT(look_at(10), ElementsAre(Not(HasSubstr("Python"))));
  runtime_frames = " with Python";
  watcher.look_again_at(kWatchedPid + 1);
  EXPECT_THAT(look_at(kNsPerMs), IsEmpty());
  watcher.look_again_at(kWatchedPid);
  EXPECT_THAT(look_at(2 * kNsPerMs), ElementsAre(HasSubstr("Python")));
}

TEST_F(Watching, ReadsAgainAWaitThatWasTooYoungForRuntimeFrames) {
  runtime_frames = " with Python";
  sleep_after_wait_of(50 * kNsPerUs);
  EXPECT_THAT(look_at(kNsPerMs + 1), ElementsAre(Not(HasSubstr("Python"))));
  EXPECT_THAT(look_at(2 * kNsPerMs), ElementsAre(HasSubstr("Python")));
  EXPECT_THAT(look_at(3 * kNsPerMs), IsEmpty());
}

TEST_F(Watching, CopiesAgainIfTheThreadTurnsOutToSleepElsewhere) {
  sleep_after_wait_of(100 * kNsPerUs);
  before_read = [&](int /*number*/) { set_call(11, nanosleep_at(0x12000)); };
  EXPECT_THAT(look_at(2'000'000), ElementsAre("2004096: 11 sleeps at 0x12000, 8192 bytes in 4096"));
}

TEST_F(Watching, GivesUpOnAThreadThatNeverSleepsTwiceInOnePlace) {
  sleep_after_wait_of(100 * kNsPerUs);
  before_read = [&](int number) { set_call(11, nanosleep_at(kSleepersSp + 16 * number)); };
  EXPECT_THAT(look_at(2'000'000), IsEmpty());
  EXPECT_EQ(read_count, 15);  // the first of 16 tries has no place to copy from
}

// The first two reads are the inner stack and the rest. Twelve of the inner stack follow.
TEST_F(Watching, RepeatsTheCopyOfAFleetingWaitAndReportsThoseThatAreEqual) {
  sleep_after_wait_of(20 * kNsPerUs - 1);
  before_read = [&](int number) {
    memory[kSleepersSp - kLowestAddress] = number <= 3 || number == 14 ? 0 : 1;
  };
  EXPECT_THAT(look_at(2'000'000),
              ElementsAre("2000000: 11 sleeps at 0x11000, 12288 bytes in 4096",
                          "2012288: 11 sleeps at 0x11000, 12288 bytes in 4096",
                          "2057344: 11 sleeps at 0x11000, 12288 bytes in 4096"));
  EXPECT_EQ(read_count, 14);
}

TEST_F(Watching, ReportsEachNewHolderOfAMutexUntilTheWaiterWakes) {
  set_holder(12);
  fall_asleep(11, 0, futex_on(kWordAddress, 2));
  EXPECT_THAT(look_at(1000), ElementsAre("1000: 11 locks at 0x11000, 12288 bytes in 12288",
                                         "13292: 11 waits for 12"));
  EXPECT_THAT(look_at(20'000), IsEmpty());
  set_holder(0);
  EXPECT_THAT(look_at(30'000), IsEmpty());
  set_holder(13);
  EXPECT_THAT(look_at(40'000), ElementsAre("40004: 11 waits for 13"));
  wake_up(11, 50'000);
  set_holder(11);
  EXPECT_THAT(look_at(60'000), IsEmpty());
  EXPECT_FALSE(watcher.is_busy());
}

TEST_F(Watching, TwoSleepersOnOneWordAreACrowd) {
  fall_asleep(11, 0, futex_on(kWordAddress, 0));
  fall_asleep(12, 0, futex_on(kWordAddress + 4, 0));
  fall_asleep(13, 0, futex_on(kWordAddress, 0));
  EXPECT_THAT(look_at(0),
              ElementsAre("0: 11 idles at 0x11000, 12288 bytes in 12288",
                          "12288: 12 idles at 0x11000, 12288 bytes in 12288", "36864: 11 crowds",
                          "24576: 13 crowds at 0x11000, 12288 bytes in 12288"));
}

TEST_F(Watching, TheyAreNoneIfTheFirstHasLeftUnknownToTheRecords) {
  fall_asleep(11, 0, futex_on(kWordAddress, 0));
  look_at(1000);
  set_call(11, "running\n");
  fall_asleep(12, 20'000, futex_on(kWordAddress, 0));
  EXPECT_THAT(look_at(30'000), ElementsAre("30000: 12 idles at 0x11000, 12288 bytes in 12288"));
}

}  // namespace
}  // namespace sonde
