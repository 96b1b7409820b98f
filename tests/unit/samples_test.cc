#include "model/samples.h"

#include <gtest/gtest.h>

#include <vector>

namespace sonde {
namespace {

TEST(SamplesTest, GivesBackEveryValueWhereverAColumnFirstVaries) {
  for (const uint32_t equal_count : {0, 1, 1023, 1024, 1025, 5000}) {
    std::vector<Sample> given;
    Samples samples;
    for (uint32_t i = 0; i < 3000; ++i) {
      const uint32_t step = i < equal_count ? 0 : i % 3;
      given.push_back({int64_t{i} << 40, UINT64_MAX - step * (uint64_t{1} << 32 | 1), StackId(i),
                       EventId(step), UINT32_MAX - step, step, 1 + step});
      samples.push_back(given.back());
    }
    EXPECT_TRUE(std::vector<Sample>(samples.begin(), samples.end()) == given) << equal_count;
  }
}

TEST(SamplesTest, CountsThoseBeforeATime) {
  Samples samples;
  EXPECT_EQ(samples.count_before(5), 0);
  for (const int64_t time_ns : {1, 5, 5, 9}) samples.push_back({time_ns});
  EXPECT_EQ(samples.count_before(1), 0);
  EXPECT_EQ(samples.count_before(5), 1);
  EXPECT_EQ(samples.count_before(6), 3);
  EXPECT_EQ(samples.count_before(10), 4);
}

}  // namespace
}  // namespace sonde
