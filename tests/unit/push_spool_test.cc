#include "serve/push_spool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/clock.h"
#include "session/event_schedule.h"

namespace sonde {
namespace {

class PushSpoolTest : public testing::Test {
 protected:
  std::vector<std::string> notes_;
  PushSpool spool_{[this](const std::string& text) { notes_.push_back(text); }, 1.0};
};

TEST_F(PushSpoolTest, BacksOffUpToALimitAndSaysSoOnce) {
  spool_.add("first", INT64_MAX);
  std::vector<int64_t> pauses_s;
  for (int64_t now_ns = 0; pauses_s.size() < 9; now_ns = spool_.next_try_ns()) {
    spool_.on_answer(spool_.next_due(now_ns), {503}, now_ns);
    EXPECT_EQ(spool_.next_due(spool_.next_try_ns() - 1), nullptr);
    pauses_s.push_back((spool_.next_try_ns() - now_ns) / kNsPerSecond);
  }
  EXPECT_THAT(pauses_s, testing::ElementsAre(1, 2, 4, 8, 16, 32, 64, 120, 120));
  spool_.on_answer(spool_.next_due(spool_.next_try_ns()), {200}, spool_.next_try_ns());
  EXPECT_EQ(spool_.unsent_count(), 0);
  EXPECT_EQ(notes_.size(), 2);
}

TEST_F(PushSpoolTest, APauseThatWasAskedForHoldsEvenAtTheEnd) {
  spool_.add("first", INT64_MAX);
  spool_.on_answer(spool_.next_due(0), {.status = 429, .retry_after_seconds = 30}, 0);
  spool_.skip_back_off();
  EXPECT_EQ(spool_.next_try_ns(), 30 * kNsPerSecond);
}

TEST_F(PushSpoolTest, TheOldestGoForRoomOrAge) {
  spool_.add(std::string(PushSpool::kMostBytes / 2, 'a'), 300);
  const PushSpool::Body in_flight = spool_.next_due(0);
  spool_.add(std::string(PushSpool::kMostBytes / 2, 'b'), 100);
  spool_.add("c", 200);
  spool_.on_answer(in_flight, {200}, 0);
  EXPECT_EQ(spool_.next_due(0)->front(), 'b');
  EXPECT_EQ(*spool_.next_due(100), "c");
  EXPECT_EQ(spool_.unsent_count(), 2);
}

TEST(EventSchedule, EachEventOfAFloodIsInAFileAndFilesAreFew) {
  constexpr int64_t kKeptSeconds = 20;
  EventSchedule schedule(kKeptSeconds * kNsPerSecond);
  std::vector<int64_t> saves_s;
  for (int64_t now_s = 100; now_s < 170; ++now_s) {
    if (now_s < 140) schedule.on_event(now_s * kNsPerSecond);
    if (schedule.takes_due(now_s * kNsPerSecond, false)) saves_s.push_back(now_s);
  }
  EXPECT_THAT(saves_s, testing::ElementsAre(102, 117, 132, 147));
}

}  // namespace
}  // namespace sonde
