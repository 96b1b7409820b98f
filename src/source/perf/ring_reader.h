#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "source/perf/ring_drain.h"
#include "source/perf/ring_set.h"

namespace sonde {

// A thread that does nothing but drain the rings into a bounded queue. A ring fills in tens of
// milliseconds, and one unwind can take longer, when it first reads a large binary.
class RingReader {
 public:
  // The rings are read at least every `longest_wait_ms`. Threads that go to sleep make that as
  // short as `wait_for_sleeps_ms`.
  RingReader(const RingSet& rings, const perf_event_attr& attributes, int longest_wait_ms,
             int wait_for_sleeps_ms);
  ~RingReader() { end_reading(); }

  // Readable when there are batches.
  int ready_fd() const { return ready_.get(); }
  // In the order they were read. Each returns here for reuse when its last owner lets go.
  // Throws what ended the reading thread, such as a lack of memory.
  std::vector<std::shared_ptr<const Batch>> take_batches();
  void hurry(bool is_wanted) { is_hurried_ = is_wanted; }
  // Drains the rings a last time.
  void stop();
  // After `stop`. The kernel has then had no chance to report what did not fit.
  bool a_ring_ended_full() const;

 private:
  void run();
  void end_reading();
  // Returns how long to wait before the next pass.
  int drain_all();
  std::unique_ptr<Batch> fresh_batch();
  // Null if all have been taken.
  std::unique_ptr<Batch> take_back_batch();
  void trim_spares();
  void publish(std::unique_ptr<Batch> batch);
  void recycle(Batch* batch);

  const RingSet& rings_;
  const perf_event_attr attributes_;
  const int longest_wait_ms_;
  const int wait_for_sleeps_ms_;
  UniqueFd ready_;
  UniqueFd stop_requested_;
  bool last_pass_was_empty_ = true;
  int64_t last_change_ns_ = monotonic_now_ns();  // the program is about to start
  int64_t last_sleep_ns_ = 0;
  std::vector<std::optional<uint64_t>> head_when_full_;  // by ring, the last time it nearly was

  std::mutex mutex_;
  std::vector<std::unique_ptr<Batch>> queue_;
  std::vector<std::unique_ptr<Batch>> spares_;
  std::atomic<size_t> bytes_in_flight_ = 0;
  std::atomic<bool> is_hurried_ = false;
  std::future<void> reading_;
};

}  // namespace sonde
