#include "source/perf/exit_counts.h"

#include <gtest/gtest.h>

namespace sonde {
namespace {

// The thread's total, if this part is its last.
std::optional<int64_t> add_part(ExitCounts& counts, int32_t tid, int64_t count) {
  Event event{.tid = tid, .body = MinorFaultTotalEvent{count, true}};
  if (!counts.completes(event)) return std::nullopt;
  return std::get<MinorFaultTotalEvent>(event.body).count;
}

TEST(ExitCounts, AddsUpThePartsOfEachThread) {
  ExitCounts counts(2);
  EXPECT_EQ(add_part(counts, 11, 5), std::nullopt);
  EXPECT_EQ(add_part(counts, 12, 0), std::nullopt);
  EXPECT_EQ(add_part(counts, 11, 7), 12);
  EXPECT_EQ(add_part(counts, 12, 3), 3);
  EXPECT_EQ(add_part(counts, 11, 1), std::nullopt);
}

TEST(ExitCounts, ANewThreadGetsNothingOfAnUnfinishedSum) {
  ExitCounts counts(2);
  add_part(counts, 11, 500);
  Event fork{.tid = 11, .body = ForkEvent{}};
  EXPECT_TRUE(counts.completes(fork));
  EXPECT_EQ(add_part(counts, 11, 1), std::nullopt);
  EXPECT_EQ(add_part(counts, 11, 2), 3);
}

}  // namespace
}  // namespace sonde
