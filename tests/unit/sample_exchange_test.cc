#include "source/poll/sample_exchange.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace sonde {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class SampleExchangeTest : public testing::Test, public EventSink {
 public:
  void begin(const SourceInfo&) override {}
  void on_event(const Event& event) override {
    const auto& sample = std::get<SampleEvent>(event.body);
    passed_.push_back(fmt::format("{} samples, {} ns{}", sample.count, sample.period,
                                  sample.stackless == Stackless::kUnseen ? ", no stack" : ""));
  }

 protected:
  static constexpr int32_t kTid = 7;
  static constexpr int64_t kMostUserSamples = 5;

  template <class Body>
  bool holds_back(const Body& body, int32_t tid = kTid) {
    return exchange_.holds_back({++now_ns_, kTid, tid, 0, body});
  }
  bool holds_back_sample(int32_t tid = kTid) { return holds_back(SampleEvent{.period = 10}, tid); }
  bool holds_back_kernel_sample() {
    static constexpr std::array<uint64_t, 1> kChain{0xffffffff81000000};
    SampleEvent sample{.period = 10};
    sample.kernel_chain = kChain;
    return holds_back(sample);
  }
  void tick(bool covers_kernel_time = true) {
    exchange_.on_tick({++now_ns_, kTid, kTid, kUnknownCpu, SampleEvent{}}, covers_kernel_time);
  }

  int64_t now_ns_ = 0;
  std::vector<std::string> passed_;
  SampleExchange exchange_{*this, {.of_one_tick = 2, .without_tick = kMostUserSamples}};
};

TEST_F(SampleExchangeTest, AThreadKeepsItsSamplesUntilItTicks) {
  EXPECT_FALSE(holds_back_sample());
  tick();
  EXPECT_FALSE(holds_back_sample(kTid + 1));
  EXPECT_THAT(passed_, IsEmpty());
}

TEST_F(SampleExchangeTest, ATickWeighsWhatWasHeldSinceTheLast) {
  tick();
  EXPECT_TRUE(holds_back_sample() && holds_back_kernel_sample() && holds_back_sample());
  tick();
  tick();
  EXPECT_TRUE(holds_back_sample());
  tick();
  EXPECT_THAT(passed_, ElementsAre("3 samples, 30 ns", "1 samples, 10 ns"));
}

TEST_F(SampleExchangeTest, ATickAfterAGapStandsOnlyForTheEndOfIt) {
  tick();
  for (int i = 0; i < 5; ++i) holds_back_sample();
  tick();
  for (int i = 0; i < 9; ++i) holds_back_kernel_sample();  // one long system call
  tick();
  EXPECT_THAT(passed_,
              ElementsAre("3 samples, 30 ns, no stack", "2 samples, 20 ns", "9 samples, 90 ns"));
}

TEST_F(SampleExchangeTest, ATimerOfUserTimeLeavesTheKernelsSamples) {
  tick(false);
  EXPECT_FALSE(holds_back_kernel_sample());
  EXPECT_TRUE(holds_back_sample());
}

TEST_F(SampleExchangeTest, NoTimeIsLostAtAnExitOrAtTheEnd) {
  tick();
  holds_back_sample();
  EXPECT_FALSE(holds_back(ExitEvent{}));
  tick();
  holds_back_sample();
  holds_back_sample();
  exchange_.finish();
  EXPECT_THAT(passed_, ElementsAre("1 samples, 10 ns, no stack", "2 samples, 20 ns, no stack"));
}

TEST_F(SampleExchangeTest, AThreadWhoseTicksStopGetsItsSamplesBack) {
  tick();
  for (int i = 0; i <= kMostUserSamples; ++i) EXPECT_TRUE(holds_back_sample());
  EXPECT_FALSE(holds_back_sample());
  EXPECT_THAT(passed_, ElementsAre("6 samples, 60 ns, no stack"));
}

}  // namespace
}  // namespace sonde
