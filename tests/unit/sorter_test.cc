#include "event/sorter.h"

#include <gmock/gmock.h>

#include <deque>
#include <numeric>
#include <random>

namespace sonde {
namespace {

using testing::ElementsAre;

TEST(Sorter, HoldsAnItemUntilEveryOtherRingWasReadSince) {
  Sorter<char> sorter(2);
  std::string released;
  const auto release = [&] {
    sorter.release_until(sorter.horizon_ns(), [&](char item) { released += item; });
  };
  sorter.finish_read(1);
  sorter.push(20, 'b');
  sorter.finish_read(0);
  release();
  EXPECT_EQ(released, "");

  sorter.push(10, 'a');
  sorter.push(30, 'c');
  sorter.finish_read(1);
  release();
  EXPECT_EQ(released, "ab");

  sorter.finish_read(0);
  release();
  EXPECT_EQ(released, "abc");
}

TEST(Sorter, KeepsTheOrderOfArrivalForEqualTimes) {
  Sorter<int> sorter(1);
  std::vector<int> released;
  const auto collect = [&](int item) { released.push_back(item); };
  sorter.push(5, 1);
  sorter.release_until(0, collect);
  sorter.push(5, 2);
  sorter.push(5, 3);
  sorter.release_until(5, collect);
  EXPECT_THAT(released, ElementsAre(1, 2, 3));
}

// Writers and a reader take turns at random. Each item is its own time.
void check_random_interleaving(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::deque<int64_t>> rings(1 + random() % 6);
  Sorter<int64_t> sorter(rings.size());
  std::vector<int64_t> released;
  int64_t written_count = 0;
  const auto read = [&](size_t ring) {
    for (const int64_t time : std::exchange(rings[ring], {})) sorter.push(time, time);
    sorter.finish_read(ring);
    sorter.release_until(sorter.horizon_ns(), [&](int64_t time) { released.push_back(time); });
  };
  for (int step = 0; step < 400; ++step) {
    const size_t ring = random() % rings.size();
    random() % 4 == 0 ? read(ring) : rings[ring].push_back(written_count++);
  }
  // Two passes must be enough to release everything, with no final flush.
  for (size_t turn = 0; turn < 2 * rings.size(); ++turn) read(turn % rings.size());

  std::vector<int64_t> expected(written_count);
  std::iota(expected.begin(), expected.end(), 0);
  ASSERT_EQ(released, expected) << "seed " << seed;
}

TEST(Sorter, ReleasesEverythingInTimeOrderWhateverTheInterleaving) {
  for (unsigned seed = 0; seed < 500; ++seed) check_random_interleaving(seed);
}

}  // namespace
}  // namespace sonde
