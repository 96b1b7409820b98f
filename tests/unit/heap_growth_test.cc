#include "analysis/heap_growth.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "base/clock.h"
#include "ingest/heap_ledger.h"

namespace sonde {
namespace {

using Trend = Growth::Trend;

constexpr int64_t kSteps = 50;

// `live_bytes` is given the part of a run of 50 s that has passed.
Growth growth_of(const std::function<double(double)>& live_bytes) {
  std::vector<LiveChange> changes;
  int64_t before = 0;
  for (int64_t step = 1; step < kSteps; ++step) {
    const int64_t bytes = std::llround(live_bytes(static_cast<double>(step) / kSteps));
    changes.push_back({step * kNsPerSecond, bytes - std::exchange(before, bytes)});
  }
  changes.push_back({kSteps * kNsPerSecond, -before});
  return find_growth(changes, {0, kSteps * kNsPerSecond});
}

TEST(HeapGrowth, ASteadyLeakHasItsRate) {
  const Growth growth = growth_of([](double part) { return 50e6 * part; });
  EXPECT_EQ(growth.trend, Trend::kGrowing);
  EXPECT_NEAR(growth.bytes_per_second, 1e6, 0.06e6);
}

TEST(HeapGrowth, LeaksOfOtherShapesGrow) {
  EXPECT_EQ(growth_of([](double part) { return 1e6 * std::floor(part * 5 + 0.5); }).trend,
            Trend::kGrowing);
  EXPECT_EQ(
      growth_of([](double part) { return std::exp2(std::ceil(std::log2(part * 3e6))); }).trend,
      Trend::kGrowing);
  EXPECT_EQ(growth_of([](double part) { return 1e7 + 5e6 * part; }).trend, Trend::kGrowing);
  EXPECT_EQ(growth_of([](double part) { return std::max(1e7 * (part - 0.5), 0.0); }).trend,
            Trend::kGrowing);
}

TEST(HeapGrowth, ASampledCacheMayEndOnAHigh) {
  const auto live_bytes = [](double part) {
    if (part > 0.95) return 1.08e7;
    return 1e7 * std::min(part / 0.2, 1.0) * (1 + 0.04 * std::sin(part * 40));
  };
  EXPECT_EQ(growth_of(live_bytes).trend, Trend::kLevelled);
}

TEST(HeapGrowth, CachesLevelOff) {
  for (const double full_at : {0.05, 0.3, 0.6}) {
    EXPECT_EQ(growth_of([&](double part) { return 1e7 * std::min(part / full_at, 1.0); }).trend,
              Trend::kLevelled);
  }
  EXPECT_EQ(growth_of([](double part) { return -1e7 * std::expm1(-6 * part); }).trend,
            Trend::kLevelled);
}

TEST(HeapGrowth, ChurnNeverGrows) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (const double mean : {0.2, 1.0, 5.0, 100.0}) {
    std::poisson_distribution<int> count(mean);
    for (int run = 0; run < 500; ++run) {
      EXPECT_NE(growth_of([&](double) { return 1e5 * count(random); }).trend, Trend::kGrowing);
    }
  }
  EXPECT_EQ(growth_of([](double part) { return 1e7 * std::fmod(part * 4, 1); }).trend,
            Trend::kNone);
}

TEST(HeapGrowth, TheLedgerKeepsFewChangesThatAddUp) {
  HeapLedger ledger;
  HeapLedger::Account& account = ledger.account_of(ThreadId(0), StackId(0), 0);
  constexpr int64_t kEndMs = 1'000'000;
  for (int64_t ms = 0; ms < kEndMs; ++ms) {
    ledger.end_step_if_over(ms * kNsPerMs);
    ledger.change(account, 1, 1, ms * kNsPerMs);
  }
  EXPECT_LE(account.site.changes.size(), 100);
  int64_t bytes = 0;
  for (const LiveChange& change : ledger.changes_until(account, kEndMs * kNsPerMs)) {
    bytes += change.bytes;
    EXPECT_EQ(bytes, change.time_ns / kNsPerMs % kEndMs);
  }
  EXPECT_EQ(bytes, 0);
}

}  // namespace
}  // namespace sonde
