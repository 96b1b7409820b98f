#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "source/perf/read_pace.h"
#include "source/proc/process_poller.h"

namespace sonde {
namespace {

using testing::ElementsAre;

constexpr int64_t kLongAgoNs = 1600 * kNsPerMs;

TEST(ReadPace, SlowsDownAfterATaskChanges) {
  EXPECT_EQ((ReadPace{0, kLongAgoNs, false}.interval_ms()), 2);
  EXPECT_EQ((ReadPace{80 * kNsPerMs, kLongAgoNs, false}.interval_ms()), 5);
  EXPECT_EQ((ReadPace{kLongAgoNs, kLongAgoNs, false}.interval_ms()), 100);
}

TEST(ReadPace, HurriesForSleepsOnlyIfItWouldMissThem) {
  EXPECT_EQ((ReadPace{kLongAgoNs, 0, true}.interval_ms()), 2);
  EXPECT_EQ((ReadPace{kLongAgoNs, 0, false}.interval_ms()), 8);
  EXPECT_EQ((ReadPace{kLongAgoNs, 320 * kNsPerMs, true}.interval_ms()), 20);
}

class PolledFigure : public testing::Test {
 protected:
  // The times of the readings, if the process is always active and there is a look every 10 ms.
  std::vector<int64_t> run(int64_t from_ms, int64_t to_ms, int32_t pid = getpid()) {
    for (now_ms = from_ms; now_ms < to_ms; now_ms += 10) {
      poller.on_activity(pid);
      poller.look(now_ms * kNsPerMs);
    }
    return std::exchange(reading_times_ms, {});
  }

  int64_t now_ms = 0;
  int64_t figure = 0;
  int64_t step = 0;
  std::vector<int64_t> reading_times_ms;
  ProcessPoller poller{10 * kNsPerMs, {100, kNsPerSecond}, [this](int32_t /*pid*/) {
                         reading_times_ms.push_back(now_ms);
                         return figure += step;
                       }};
};

TEST_F(PolledFigure, IsReadMoreRarelyWhileItStandsStill) {
  EXPECT_THAT(run(0, 140), ElementsAre(0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 110, 130));
  const int64_t last_ms = run(140, 1000).back();
  step = 1;
  EXPECT_THAT(run(1000, last_ms + 70), ElementsAre(last_ms + 40, last_ms + 50, last_ms + 60));
}

TEST_F(PolledFigure, IsReadAtTheEndEvenIfItIsNotDue) {
  const int64_t last_ms = run(0, 1000).back();
  poller.on_activity(getpid());
  poller.look((last_ms + 30) * kNsPerMs);
  EXPECT_EQ(reading_times_ms.size(), 0U);
  poller.look_now();
  EXPECT_EQ(reading_times_ms.size(), 1U);
}

TEST_F(PolledFigure, IsNotReadOfAProcessThatIsGone) {
  const int32_t pid = fork();
  if (pid == 0) _exit(0);
  waitpid(pid, nullptr, 0);
  EXPECT_THAT(run(0, 100, pid), ElementsAre());
}

}  // namespace
}  // namespace sonde
