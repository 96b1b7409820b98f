#include "source/perf/ring_reader.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "os/own_resources.h"

namespace sonde {
namespace {

constexpr size_t kShortenAboveBytes = 64 * kMiB;
constexpr size_t kDropAboveBytes = 96 * kMiB;
constexpr size_t kLongestMappingBytes = PATH_MAX + 128;
constexpr size_t kLongestSwitchBytes = 256;  // with the record of a loss that may come before it
constexpr size_t kMostSpareBatches = 8;
// A new mapping's file should be opened before its process can end or delete it, and a sleeping
// thread's stack read before it wakes. But each look takes a CPU from the program, so the
// longer it has been quiet, the rarer they get.
constexpr int kShortWaitMs = 2;
constexpr int64_t kQuietTimePerWait = 16;

UniqueFd new_eventfd() {
  UniqueFd fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!fd) fail("cannot make an eventfd: {}", errno_text());
  return fd;
}

Shedding shedding_for(size_t bytes_in_flight) {
  if (bytes_in_flight > kDropAboveBytes) return Shedding::kSamples;
  return bytes_in_flight > kShortenAboveBytes ? Shedding::kOuterFrames : Shedding::kNothing;
}

}  // namespace

RingReader::RingReader(const RingSet& rings, const perf_event_attr& attributes, int longest_wait_ms,
                       int wait_for_sleeps_ms)
    : rings_(rings),
      attributes_(attributes),
      longest_wait_ms_(longest_wait_ms),
      wait_for_sleeps_ms_(std::max(wait_for_sleeps_ms, kShortWaitMs)),
      ready_(new_eventfd()),
      stop_requested_(new_eventfd()),
      head_when_full_(rings.members().size()),
      reading_(std::async(std::launch::async, &RingReader::run, this)) {}

void RingReader::end_reading() {
  eventfd_write(stop_requested_.get(), 1);
  if (reading_.valid()) reading_.wait();
}

void RingReader::stop() {
  if (!reading_.valid()) return;
  end_reading();
  reading_.get();
  drain_all();
}

bool RingReader::a_ring_ended_full() const {
  for (size_t index = 0; index < head_when_full_.size(); ++index) {
    if (head_when_full_[index] == rings_.ring(index).head()) return true;
  }
  return false;
}

void RingReader::run() {
  pthread_setname_np(pthread_self(), "sonde-reader");
  request_prompt_wakeups();
  std::vector<pollfd> watched{{stop_requested_.get(), POLLIN}};
  for (const RingSet::Member& member : rings_.members()) {
    watched.push_back({member.fd.get(), POLLIN});
  }
  for (int wait_ms = kShortWaitMs; watched[0].revents == 0; wait_ms = drain_all()) {
    poll(watched.data(), watched.size(),
         std::min(is_hurried_ ? kShortWaitMs : wait_ms, longest_wait_ms_));
  }
}

int RingReader::drain_all() {
  const int64_t start_ns = monotonic_now_ns();
  std::unique_ptr<Batch> batch = take_back_batch();
  const bool was_taken_back = batch != nullptr;
  if (!batch) batch = fresh_batch();
  bool is_empty = true;
  bool task_ring_was_full = false;
  std::vector<int> brimful_cpus;
  for (size_t index = 0; index < rings_.members().size(); ++index) {
    Ring ring = rings_.ring(index);
    // What is written meanwhile waits for the next pass. To chase a writer that is as fast as we
    // are would starve the other rings, and the sorter would have to hold all that we copied.
    const uint64_t end = ring.head();
    is_empty &= ring.tail() == end;
    while (ring.tail() < end) {
      const uint64_t start = ring.tail();
      if (!drain_ring(ring, end, attributes_, shedding_for(bytes_in_flight_), *batch)) {
        publish(std::exchange(batch, fresh_batch()));
      }
      // The kernel got no room back while we copied.
      const uint64_t head = ring.head();
      if (head - start > ring.size() / 4 * 3) head_when_full_[index] = head;
      const RingSet::Member& member = rings_.members()[index];
      const bool is_for_tasks = member.use == RingSet::Use::kTasks;
      if (head - start + (is_for_tasks ? kLongestMappingBytes : kLongestSwitchBytes) >
          ring.size()) {
        task_ring_was_full |= is_for_tasks;
        brimful_cpus.push_back(member.cpu);
      }
    }
    batch->reads.push_back({index, batch->used_bytes});
  }
  batch->read_start_ns = start_ns;
  batch->task_ring_was_full |= task_ring_was_full;
  std::ranges::copy(brimful_cpus, std::back_inserter(batch->brimful_cpus));
  if (batch->has_task_changes) last_change_ns_ = start_ns;
  if (batch->has_sleeps) last_sleep_ns_ = start_ns;
  const auto wait_ms_after = [&](int64_t event_ns, int least_ms) {
    const int64_t quiet_ms = (start_ns - event_ns) / kNsPerMs;
    return static_cast<int>(std::clamp<int64_t>(quiet_ms / kQuietTimePerWait, least_ms, INT32_MAX));
  };
  const int wait_ms = std::min(wait_ms_after(last_change_ns_, kShortWaitMs),
                               wait_ms_after(last_sleep_ns_, wait_for_sleeps_ms_));
  // One empty pass is news: it lets the sorter release the records of the pass before.
  if (std::exchange(last_pass_was_empty_, is_empty) && is_empty && !was_taken_back) {
    recycle(batch.release());
  } else {
    publish(std::move(batch));
  }
  trim_spares();
  return wait_ms;
}

// Among hundreds of busy threads the unwinder waits long for a CPU, even while it holds the
// kernel's lock on our address space. Mapping a batch would then wait as long, and a ring would
// overflow. So one that it has not taken yet is filled further, and it never unmaps one.
std::unique_ptr<Batch> RingReader::take_back_batch() {
  const std::lock_guard lock(mutex_);
  if (queue_.empty()) return nullptr;
  std::unique_ptr<Batch> batch = std::move(queue_.back());
  queue_.pop_back();
  bytes_in_flight_ -= batch->used_bytes;
  batch->has_sleeps = batch->has_task_changes = false;  // they are of one pass
  return batch;
}

void RingReader::trim_spares() {
  std::vector<std::unique_ptr<Batch>> surplus;  // outlives the lock
  const std::lock_guard lock(mutex_);
  for (; spares_.size() > kMostSpareBatches && surplus.size() < kMostSpareBatches;
       spares_.pop_back()) {
    surplus.push_back(std::move(spares_.back()));
  }
}

std::unique_ptr<Batch> RingReader::fresh_batch() {
  const std::lock_guard lock(mutex_);
  if (spares_.empty()) return std::make_unique<Batch>();
  std::unique_ptr<Batch> batch = std::move(spares_.back());
  spares_.pop_back();
  return batch;
}

void RingReader::publish(std::unique_ptr<Batch> batch) {
  bytes_in_flight_ += batch->used_bytes;
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(batch));
  }
  eventfd_write(ready_.get(), 1);
}

void RingReader::recycle(Batch* batch) {
  std::unique_ptr<Batch> owned(batch);
  bytes_in_flight_ -= owned->used_bytes;
  owned->clear();
  const std::lock_guard lock(mutex_);
  spares_.push_back(std::move(owned));
}

std::vector<std::shared_ptr<const Batch>> RingReader::take_batches() {
  if (reading_.valid() && reading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    reading_.get();
  }
  eventfd_t ignored = 0;
  eventfd_read(ready_.get(), &ignored);
  std::vector<std::shared_ptr<const Batch>> batches;
  const std::lock_guard lock(mutex_);
  for (std::unique_ptr<Batch>& batch : queue_) {
    batches.emplace_back(batch.release(), [this](Batch* used) { recycle(used); });
  }
  queue_.clear();
  return batches;
}

}  // namespace sonde
