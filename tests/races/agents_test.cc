// The parts of the agents that threads share without locks, with sonde's readers, all in one
// process under ThreadSanitizer. It finds a missing acquire or release even where the processor
// needs none.
#include <gtest/gtest.h>

#include <thread>

#include "agent/access_counts.h"
#include "agent/block_sampler.h"
#include "agent/recorder_pool.h"
#include "agent/sampler/records.h"
#include "agent/shadow_map.h"
#include "agent/tally_memory.h"
#include "one_address_space.h"
#include "source/heap/lane_reader.h"
#include "source/poll/sample_inbox.h"

namespace sonde::agent {

// The real ones are in files that take over the process.
constinit ProcessState process;
constinit thread_local ThreadState this_thread;
constinit SampledProcess sampled_process{};

void notice_this_thread() {
  if (this_thread.serial == 0) this_thread.serial = own_tid();
}
void stop_recording() { process.is_recording = false; }
bool share_new_tallies(LaneWriter& /*lane*/) { return false; }

namespace {

constexpr uint32_t kThreadCount = 8;

// Calls `work` with each thread's index, and `meanwhile` again and again until all have ended.
void run_threads(
    const std::function<void(uint32_t)>& work,
    const std::function<void()>& meanwhile = [] { std::this_thread::yield(); }) {
  std::atomic<uint32_t> ended_count = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreadCount);
  for (uint32_t index = 0; index < kThreadCount; ++index) {
    threads.emplace_back([&, index] {
      work(index);
      ended_count.fetch_add(1, std::memory_order_relaxed);
    });
  }
  while (ended_count.load(std::memory_order_relaxed) < kThreadCount) meanwhile();
}

class HeapAgentTest : public testing::Test, public EventSink {
 public:
  void begin(const SourceInfo& /*info*/) override {}
  void on_event(const Event& event) override {
    for (const HeapOperation& operation : std::get<HeapEvent>(event.body).operations) {
      sums_.at(operation.address) += operation.size;
    }
  }

 protected:
  // More than a lane holds, so each is used again after it was read.
  static constexpr uint64_t kOperationCount = 2 * kLaneSlots;

  void SetUp() override {
    process.channel = attach_segment<Channel>(reader_.segment_id(), sizeof(Channel));
    process.allowance_bytes = process.channel->allowance_bytes;
    process.is_recording = true;
    ASSERT_TRUE(attach_lane_bank() && prepare_recorder_pool());
  }
  void TearDown() override {
    stop_recording();
    EXPECT_TRUE(empty_recorder_pool());
    pretend_memory_limit(false);
  }

  // Each thread calls `before` with its index and the number of its next operation.
  void report_from_threads(const std::function<void(uint32_t, uint64_t)>& before) {
    run_threads(
        [&](uint32_t index) {
          for (uint64_t number = 1; number <= kOperationCount; ++number) {
            before(index, number);
            report(HeapOperation::Kind::kCount, pointer_to<void>(index), number);
          }
          this_thread.has_ended = true;
          report_text(Message::kThreadExit, 0);
        },
        [&] {
          if (!reader_.read()) reader_.sleep(kNsPerMs);
        });
    reader_.read();
    for (const uint64_t sum : sums_) EXPECT_EQ(sum, kOperationCount * (kOperationCount + 1) / 2);
  }

  std::array<uint64_t, kThreadCount> sums_{};
  Diagnostics diagnostics_;
  LaneReader reader_{HeapRequest(), *this, diagnostics_, [](const LaneMessage&) {}};
};

TEST_F(HeapAgentTest, EachThreadFillsItsLaneWhileCodeIsUnloaded) {
  report_from_threads([](uint32_t index, uint64_t number) {
    if (index == 0 && number % 10'000 == 0) forget_all_code();
  });
}

TEST_F(HeapAgentTest, ThreadsBorrowRecordersInTurn) {
  report_from_threads(
      [](uint32_t /*index*/, uint64_t /*number*/) { this_thread.has_ended = true; });
}

TEST_F(HeapAgentTest, RecordersAreTakenFromBusyThreadsWhenALimitComes) {
  report_from_threads([](uint32_t index, uint64_t number) {
    if (index != 0 || number != kOperationCount / 2) return;
    pretend_memory_limit(true);
    fit_recorders_to_limit();
  });
}

TEST_F(HeapAgentTest, TalliesGrowUnderTheThreadsThatCount) {
  constexpr uint32_t kTallyCount = 2000;
  static TallyMemory memory;
  ASSERT_GE(memory.create_segment(), 0);
  run_threads([](uint32_t /*index*/) {
    for (uint32_t i = 0; i < kTallyCount; ++i) {
      const uint32_t word = memory.take_words(1);
      EXPECT_EQ(++memory.words()[word], 1);
    }
  });
}

TEST(ShadowMapTest, NeighboursMakeTheTablesThatTheyShare) {
  static constexpr uint64_t kBlockBytes = 48;
  static ShadowMap map;
  ASSERT_TRUE(map.prepare(16));
  run_threads([](uint32_t index) {
    for (uint64_t place = 1; place < 2000; ++place) {
      const uint64_t start = place * kMiB + index * kBlockBytes;
      ASSERT_TRUE(map.add_block({start, start + kBlockBytes}, index + 1, false));
      EXPECT_EQ(map.at(start + 40).tally, index + 1);
      EXPECT_EQ(map.remove_block(start), kBlockBytes);
    }
  });
}

TEST(BlockSamplerTest, NoSampleIsLostInAPlaceThatThreadsShare) {
  ASSERT_TRUE(start_sampling(1000));
  run_threads([](uint32_t index) {
    for (uint64_t place = 1; place < 20'000; ++place) {
      const void* block = pointer_to<void>(128 * place + uint64_t{16} * index);
      remember_sample(block);
      EXPECT_TRUE(forget_sample(block));
    }
  });
}

TEST(SamplingAgentTest, EachRecordIsReadOrCountedAsDropped) {
  constexpr uint32_t kRecordCount = 3000;
  SampleInbox inbox(kNsPerMs, std::nullopt);
  uint32_t read_count = 0;
  const auto drain = [&] {
    inbox.drain([&](const AgentRecord& record) {
      std::string_view content = record.content;
      read_count += take_fields<UsageRecord>(content).name[0] == 'r';
    });
  };
  run_threads(
      [&](uint32_t /*index*/) {
        pthread_setname_np(pthread_self(), "racer");
        for (uint32_t i = 0; i < kRecordCount; ++i) send_usage(inbox.channel());
      },
      drain);
  drain();
  EXPECT_GT(read_count, kSlotClasses[0].count);
  EXPECT_EQ(read_count + inbox.channel().dropped_records, kThreadCount * kRecordCount);
}

}  // namespace
}  // namespace sonde::agent
